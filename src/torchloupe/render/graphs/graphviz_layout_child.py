"""A script that lays out the DOT on its standard input. It imports neither torch nor torchloupe."""

import os
import sys

NO_LIBRARY = 3


def main(engine: str, file_format: str, *paths: str) -> int:
    sys.path[:] = paths
    try:
        import pygraphviz
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr)
        return NO_LIBRARY
    # Freeing a layout crashes now and then after PNG or PDF, and this process is about to end.
    pygraphviz.graphviz.gvFreeLayout = pygraphviz.graphviz.gvFreeContext = lambda *_: 0
    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    sys.stdout.buffer.write(graph.draw(format=file_format, prog=engine))
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
