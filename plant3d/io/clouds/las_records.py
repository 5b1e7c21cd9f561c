"""The variable-length records of a LAS header that hold its CRS, its units and our notes."""

from contextlib import suppress
from dataclasses import replace

import laspy
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

from plant3d.cloud import Unit
from plant3d.io.clouds.notes import MARK, Notes
from plant3d.io.crs import length_unit, parse_crs, with_units

RECORD_BYTES = 65535
PROJECTION = "LASF_Projection"
LINEAR_UNIT_KEY, VERTICAL_CRS_KEY, VERTICAL_UNIT_KEY = 3076, 4096, 4099
FIRST_WKT_FORMAT = 6  # from this point format on, LAS 1.4 allows no GeoTIFF keys


def read_notes(header: laspy.LasHeader) -> Notes:
    notes = Notes.from_json(b"".join(record.record_data for record in header.vlrs.get_by_id(MARK)))
    crs, keys = _read_crs(header), _geotiff_keys(header)
    if crs is None or (notes.crs and crs == _as_wkt1(notes.crs)):
        crs = notes.crs
    if crs is None and notes.unit is None:  # a custom projection has no code to look up, but states its units
        unit, z_unit = (_unit(keys.get(key)) for key in (LINEAR_UNIT_KEY, VERTICAL_UNIT_KEY))
        notes = replace(notes, unit=unit or z_unit, z_unit=z_unit if unit and z_unit != unit else None)
    return replace(notes, crs=crs)


def _projection_records(header: laspy.LasHeader) -> list[laspy.VLR]:
    return [record for record in (*header.vlrs, *(header.evlrs or ())) if record.user_id == PROJECTION]


def _wkt(header: laspy.LasHeader) -> str | None:
    texts = (r.string for r in _projection_records(header) if isinstance(r, WktCoordinateSystemVlr))
    return next((text for text in texts if text.strip()), None)


def _geotiff_keys(header: laspy.LasHeader) -> dict[int, int]:
    records = (r for r in _projection_records(header) if isinstance(r, GeoKeyDirectoryVlr))
    return {key.id: key.value_offset for r in records for key in r.geo_keys if not key.tiff_tag_location}


def _read_crs(header: laspy.LasHeader) -> str | None:
    text, keys = _wkt(header), _geotiff_keys(header)
    unit = None if text else _unit(keys.get(LINEAR_UNIT_KEY))  # WKT has its own
    if keys and not text:
        from pyproj.exceptions import CRSError

        with suppress(CRSError):  # an unknown code; the records themselves still go on to LAS outputs
            crs = header.parse_crs()
            # Beside a custom projection, laspy gives the geographic CRS on which it is based.
            if crs and not (crs.is_geographic and unit and max(abs(header.maxs[:2])) > 360):
                text = crs.to_wkt()
    if not (text and keys):
        return text
    vertical = f"EPSG:{keys[VERTICAL_CRS_KEY]}" if VERTICAL_CRS_KEY in keys else None
    return with_units(text, unit, _unit(keys.get(VERTICAL_UNIT_KEY)), vertical)


def _unit(code: int | None) -> Unit | None:
    if not code:
        return None
    from pyproj.database import get_units_map

    units = get_units_map("EPSG", "linear").values()
    return next((length_unit(unit.conv_factor) for unit in units if unit.code == str(code)), None)


def _as_wkt1(text: str) -> str:
    """The flavour that LAS 1.4 prescribes, if it can express this CRS."""
    crs = parse_crs(text)
    if crs is None:
        return text
    from pyproj.exceptions import CRSError

    with suppress(CRSError):
        return crs.to_wkt("WKT1_GDAL")
    return crs.to_wkt()


def write_notes(header: laspy.LasHeader, notes: Notes) -> None:
    """Put the CRS in LAS's own records, unless they hold it as they should already, and the rest in ours."""
    wkt, needs_wkt = _wkt(header), header.point_format.id >= FIRST_WKT_FORMAT
    in_keys = not (wkt or needs_wkt) and notes.crs == _read_crs(header)
    if not in_keys and (notes.crs or _read_crs(header)):
        for records in (header.vlrs, header.evlrs or []):
            records[:] = [record for record in records if record.user_id != PROJECTION]
        if notes.crs:
            header.version = laspy.header.Version(1, 4)  # the first with WKT
            header.vlrs.append(WktCoordinateSystemVlr(_as_wkt1(notes.crs)))
    header.global_encoding.wkt = needs_wkt or bool(_wkt(header))
    # Another flavour may say more than WKT1 can, so it is kept too.
    other_flavour = notes.crs and "[" in notes.crs and not in_keys and notes.crs != _wkt(header)
    text = replace(notes, crs=notes.crs if other_flavour else None).to_json().encode()
    header.vlrs[:] = [record for record in header.vlrs if record.user_id != MARK]
    for start in range(0, len(text), RECORD_BYTES):
        header.vlrs.append(laspy.VLR(MARK, 1, "Unit and attribute types", text[start : start + RECORD_BYTES]))
