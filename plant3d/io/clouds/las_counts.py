"""Whether a LAS or LAZ file holds as many points as its header says."""

import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs

from plant3d.io.clouds.block import check_count, check_nothing_follows, understated

FIRST_LAYERED_FORMAT = 6  # from this point format on, each chunk of a LAZ file states its own count
# In older LAZ files, a surplus shows only by decoding it, and the last byte may hold a few points by chance.
TRIAL_POINTS = 512


def check_point_count(header: laspy.LasHeader, path: Path) -> None:
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        if header.are_points_compressed:
            with suppress(lazrs.LazrsError, IndexError):  # a file without a chunk table can still be read
                _check_chunks(header, file)
            return
        ends = [path.stat().st_size, header.start_of_waveform_data_packet_record]
        ends += [header.start_of_first_evlr] * bool(header.number_of_evlrs)
        end, size = min(filter(None, ends)), header.point_format.size
        check_count(header.point_count, max(end - header.offset_to_point_data, 0) // size)
        file.seek(header.offset_to_point_data + header.point_count * size)
        check_nothing_follows(file, header.point_count, size, end)


def _check_chunks(header: laspy.LasHeader, file: BinaryIO) -> None:
    settings = header.vlrs.get("LasZipVlr")[0].record_data
    layout = lazrs.LazVlr(settings)
    chunks = [chunk for chunk in lazrs.read_chunk_table(file, layout) if chunk[1] > header.point_format.size]
    before = sum(count for count, _ in chunks[:-1])
    start = header.offset_to_point_data + 8 + sum(size for _, size in chunks[:-1])
    if layout.uses_variable_size_chunks():
        last = chunks[-1][0]
    elif header.point_format.id >= FIRST_LAYERED_FORMAT:
        file.seek(start + header.point_format.size)
        (last,) = struct.unpack("<I", file.read(4)) if chunks else (0,)
    elif before >= header.point_count:
        last = min(len(chunks), 1)
    else:
        last = header.point_count - before + TRIAL_POINTS
        if last > layout.chunk_size():
            return
        file.seek(start)
        points = bytearray(last * header.point_format.size)
        lazrs.decompress_points_with_chunk_table(
            file.read(chunks[-1][1]), settings, points, [(last, chunks[-1][1])]
        )
    if before + last > header.point_count:
        raise understated(header.point_count)
