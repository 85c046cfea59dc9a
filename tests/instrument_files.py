"""Builders of small instrument files. Each contains the spectrum VALUES on AXIS."""

import struct

import numpy as np

AXIS = 1100 + 2.0 * np.arange(8)
VALUES = np.array([10, 12, 14, 16, 16, -3, 0, 25]) / 64
WHITE_REFERENCE = np.arange(1.0, 9)


def build_jcamp(
    table="1100 10 12 14 16\n1108 16 -3 0 25",
    *,
    form="XYDATA=(X++(Y..Y))",
    point_count=8,
    title="a $$ remark",
    records="",
):
    header = f"##TITLE={title}\n##XUNITS=NANOMETERS\n##YUNITS=ABSORBANCE\n##YFACTOR=0.015625\n"
    header += f"##FIRSTX=1100\n##LASTX=1114\n##NPOINTS={point_count}\n{records}"
    return f"{header}##{form}\n{table}\n##END=".encode()


def link_jcamp(*blocks):
    return b"\n".join([b"##TITLE=link\n##BLOCKS=%d" % len(blocks), *blocks, b"##END="])


def build_asd(version=7, data_type=1, has_reference=True):
    header = bytearray((b"as%d" % version).ljust(484, b"\0"))
    struct.pack_into("<B4x2fB4xH", header, 186, data_type, 1100, 2, 2, 8)
    reference_header = struct.pack("<H16xH2s", 0xFFFF if has_reference else 0, 2, b"ok")
    counts = VALUES * WHITE_REFERENCE
    return bytes(header) + counts.tobytes() + reference_header + WHITE_REFERENCE.tobytes()


def build_spc(byte_order="<", dtype="i4", *, flags=0, count=1, log=b""):
    """Subfile k contains VALUES * 2**k."""
    exponent = -128 if dtype == "f4" else 2
    flags |= (dtype == "i2") | 4 * (count > 1)
    version = 0x4B if byte_order == "<" else 0x4C
    header = struct.pack(
        f"{byte_order}3BbI2dI2B", flags, version, 0, exponent, 8, 1100, 1114, count, 3, 2
    )
    content = bytearray(header.ljust(512, b"\0"))
    axis = AXIS.astype(byte_order + "f4").tobytes()
    if flags & 128 and not flags & 64:
        content += axis
    for index in range(count):
        scale = {"f4": 2**index, "i4": 2**30, "i2": 2**14}[dtype]
        # A single spectrum is scaled by the main header, whatever its subheader states.
        subfile_exponent = 0 if count == 1 else exponent + index * (dtype != "f4")
        content += struct.pack(f"{byte_order}xb14xI12x", subfile_exponent, 8)
        if flags & 64:
            content += axis
        content += (VALUES * scale).astype(byte_order + dtype).tobytes()
    if log:
        struct.pack_into(f"{byte_order}I", content, 248, len(content))
    return bytes(content) + log


def build_old_spc():
    header = struct.pack("<2Bh3f2B", 0, 0x4D, 2, 8, 1100, 1114, 3, 2).ljust(256, b"\0")
    words = (VALUES * 2**30).astype("<i4").view("<u2").reshape(-1, 2)
    return header + words[:, ::-1].tobytes()


def build_foss():
    header = bytearray(896)
    struct.pack_into("<6H", header, 0, 2, 1, 1, 8, 2, 0x3C7A)
    struct.pack_into("<2H38xHf24xf24xf", header, 160, 1, 8, 1, 1100, 2, 1114)
    struct.pack_into("16s16s", header, 384, b"Ash", b"Fat")
    records = [
        struct.pack("<15sB240x8f96x2f120x", name, is_deleted, *VALUES, 0, 12.3)
        for name, is_deleted in ((b"deleted", 1), (b"a", 0))
    ]
    return bytes(header) + b"".join(records) + bytes(32)


def build_opus(block_type=0x100F, dtype="<f4"):
    scale = 1 if dtype == "<f4" else 1 / 64
    stored = (VALUES[::-1] / scale).astype(dtype)
    numbers = {
        b"FXV": 1114,
        b"LXV": 1100,
        b"CSF": scale,
        b"MXY": stored.max(),
        b"MNY": stored.min(),
    }
    parameters = [
        (b"DPF", 0, "i", 1 if dtype == "<f4" else 2),
        (b"NPT", 0, "i", 8),
        *((name, 1, "d", value) for name, value in numbers.items()),
        (b"DXU", 3, "4s", b"WN"),
    ]
    status = b"".join(
        struct.pack(f"<4s2h{code}", name, value_type, struct.calcsize(code) // 2, value)
        for name, value_type, code, value in parameters
    )
    status += b"END" + bytes(5)
    directory = [
        0x3400,
        12,
        24,
        block_type,
        8,
        72,
        block_type | 0x10,
        len(status) // 4,
        104,
        0,
        0,
        0,
    ]
    header = b"\n\n\xfe\xfe" + struct.pack("<d15I", 920622, 24, 4, 3, *directory)
    return header + stored.tobytes() + status


def build_omnic(titles=(), axis_code=3):
    """With titles, a group in which spectrum k contains VALUES * 2**k."""
    sections = []
    for index, title in enumerate(titles or [None]):
        if title is not None:
            sections.append((107, title.ljust(260, b"\0")))
        sections.append((2, struct.pack("<4x3I2f", 8, axis_code, 17, 1114, 1100)))
        sections.append((3, (VALUES[::-1] * 2**index).astype("<f4").tobytes()))
    content = struct.pack("<30s256s8xH8x", b"Spectral Data File\r\n", b"title", len(sections))
    offset = len(content) + 16 * len(sections)
    for key, section in sections:
        content += struct.pack("<H2I6x", key, offset, len(section))
        offset += len(section)
    return content + b"".join(section for _, section in sections)


def build_perkinelmer(signal_label=b"A"):
    members = {
        35698: struct.pack("<H2d", 0x751D, 1114, 1100),
        35701: struct.pack("<HI", 0x752B, 8),
        35703: struct.pack("<2H", 0x7523, 2) + b"nm",
        35704: struct.pack("<2H", 0x7523, len(signal_label)) + signal_label,
        35708: struct.pack("<HI8d", 0x7516, 64, *VALUES[::-1]),
    }
    body = b"".join(struct.pack("<HI", key, len(data)) + data for key, data in members.items())
    return b"PEPE".ljust(44, b"\0") + struct.pack("<HI", 120, len(body)) + body


BUILDERS = {
    "a.jdx": build_jcamp,
    "a.dx": lambda: build_jcamp("1100A0KU\n1106A6%j9LK5\n1114B5"),
    "a.asd": build_asd,
    "a.spc": build_spc,
    "a.SPC": build_old_spc,
    "a.cal": build_foss,
    "a.0": build_opus,
    "a.spa": build_omnic,
    "a.sp": build_perkinelmer,
}
