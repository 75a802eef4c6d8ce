"""Takes a PDB apart into its streams, and puts streams together again in a layout that no linker would choose."""
import struct

MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
BLOCK_SIZE = 512


def numbers(data: bytes) -> list[int]:
    return [number for number, in struct.iter_unpack("<I", data)]


def read_streams(pdb: bytes) -> list[bytes]:
    block_size, _, _, directory_size, _, map_block = numbers(pdb[len(MAGIC):len(MAGIC) + 24])

    def gather(blocks: list[int], size: int) -> bytes:
        count = -(-size // block_size)
        data = b"".join(pdb[block * block_size:(block + 1) * block_size] for block in blocks[:count])
        del blocks[:count]
        return data[:size]

    count, *rest = numbers(gather(numbers(gather([map_block], block_size)), directory_size))
    blocks = rest[count:]
    return [gather(blocks, 0 if size == 0xFFFF_FFFF else size) for size in rest[:count]]


def write_streams(streams: list[bytes]) -> bytes:
    """Each stream's blocks lie in the file in reverse."""
    body = bytearray()

    def scatter(data: bytes) -> bytes:
        places = b""
        for start in reversed(range(0, len(data), BLOCK_SIZE)):
            places = struct.pack("<I", 1 + len(body) // BLOCK_SIZE) + places
            body.extend(data[start:start + BLOCK_SIZE].ljust(BLOCK_SIZE, b"\0"))
        return places

    directory = struct.pack(f"<{len(streams) + 1}I", len(streams), *map(len, streams)) + b"".join(map(scatter, streams))
    map_blocks = scatter(scatter(directory))
    header = MAGIC + struct.pack("<5I", BLOCK_SIZE, 1, 1 + len(body) // BLOCK_SIZE, len(directory), 0) + map_blocks
    return header.ljust(BLOCK_SIZE, b"\0") + body
