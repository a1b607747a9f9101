from skinedge.pictures.binning import Block

def binned_then_filtered(
    frame: bytes | memoryview, shape: tuple[int, int], block: Block, size: int, bgr: bool, /
) -> bytearray: ...
