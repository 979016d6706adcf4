"""The manual's `train.py`, and the `model`, `batch` and `loader` of its Python examples.

It is a double of a training loop, which needs no PyTorch: it only makes notes.
"""

from heaps import MIB, Heap

heap = Heap()
loader = range(20)
batch = loader[0]


def model(batch):
    heap.free(heap.alloc(4 * MIB))


if __name__ == "__main__":
    heap.alloc(64 * MIB)  # the weights, which stay to the end
    for batch in loader:
        model(batch)
