"""The variable-length records of a LAS header that hold its CRS and our notes."""

from contextlib import suppress
from dataclasses import replace

import laspy
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

from plant3d.cloud import Unit
from plant3d.io.crs import parse_crs
from plant3d.io.notes import MARK, Notes

RECORD_BYTES = 65535
PROJECTION = "LASF_Projection"
HORIZONTAL_UNIT_KEY = 3076
GEOTIFF_FEET: dict[int, Unit] = {9002: "ft", 9003: "us-ft"}


def read_notes(header: laspy.LasHeader) -> Notes:
    notes = Notes.from_json(b"".join(record.record_data for record in header.vlrs.get_by_id(MARK)))
    crs = _read_crs(header)
    return replace(notes, crs=crs or notes.crs, unit=notes.unit or (None if crs else _geotiff_unit(header)))


def _projection_records(header: laspy.LasHeader) -> list[laspy.VLR]:
    return [record for record in (*header.vlrs, *(header.evlrs or ())) if record.user_id == PROJECTION]


def _read_crs(header: laspy.LasHeader) -> str | None:
    records = _projection_records(header)
    for record in records:
        if isinstance(record, WktCoordinateSystemVlr) and record.string.strip():
            return record.string
    if records:
        from pyproj.exceptions import CRSError

        with suppress(CRSError):  # an unknown code; the records themselves still go on to LAS outputs
            if crs := header.parse_crs():
                return crs.to_wkt()
    return None


def _geotiff_unit(header: laspy.LasHeader) -> Unit | None:
    """A custom projection has no code to look up, but still states its unit."""
    for record in _projection_records(header):
        for key in record.geo_keys if isinstance(record, GeoKeyDirectoryVlr) else ():
            if key.id == HORIZONTAL_UNIT_KEY:
                return GEOTIFF_FEET.get(key.value_offset)
    return None


def write_notes(header: laspy.LasHeader, notes: Notes) -> None:
    """Put the CRS in LAS's own records, unless they hold it already, and the rest in ours."""
    if notes.crs != _read_crs(header):
        for records in (header.vlrs, header.evlrs or []):
            records[:] = [record for record in records if record.user_id != PROJECTION]
        if notes.crs:
            crs = parse_crs(notes.crs)
            is_code = crs is not None and "[" not in notes.crs
            header.version = laspy.header.Version(1, 4)  # the first with WKT
            header.vlrs.append(WktCoordinateSystemVlr(crs.to_wkt() if crs and is_code else notes.crs))
            header.global_encoding.wkt = True
    text = replace(notes, crs=None).to_json().encode()
    header.vlrs[:] = [record for record in header.vlrs if record.user_id != MARK]
    for start in range(0, len(text), RECORD_BYTES):
        header.vlrs.append(laspy.VLR(MARK, 1, "Unit and attribute types", text[start : start + RECORD_BYTES]))
