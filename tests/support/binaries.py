"""Programs, libraries and Unity's data files of `SIZE` bytes, with true headers."""

import struct

SIZE = 2000


def padded(header, text):
    return (header + text.encode() + b"\0").ljust(SIZE, b"\1")


def elf(text=""):
    return padded(struct.pack("<4sB35xQ10xHH2x", b"\x7fELF", 2, SIZE - 3 * 64, 64, 3), text)


def pe(text=""):
    sections = struct.pack("<16xII16x16xII16x", 488, 512, SIZE - 1000, 1000)
    return padded(struct.pack("<2s58xI4s2xH12xH2x240x", b"MZ", 64, b"PE", 2, 240) + sections, text)


def mach_o(text=""):
    return padded(struct.pack("<I12xI12xII32xQQ16x", 0xFEEDFACF, 1, 0x19, 72, 500, SIZE - 500), text)


def universal(text=""):
    return padded(struct.pack(">II8xII4x8xII4x", 0xCAFEBABE, 2, 100, 900, 1000, SIZE - 1000), text)


SCENE = padded(struct.pack(">8xI12xQ", 22, SIZE), "")
OLD_SCENE = padded(struct.pack(">4xII", SIZE, 21), "")
ARCHIVE = padded(b"UnityFS\0\0\0\0\x085.x.x\x006000.0.40f1\0" + struct.pack(">Q", SIZE), "")
