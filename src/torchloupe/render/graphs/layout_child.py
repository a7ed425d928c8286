"""A script that lays out the DOT on its standard input. It imports neither torch nor torchloupe."""

import sys

NO_LIBRARY = 3


def main(engine: str, file_format: str, *paths: str) -> int:
    sys.path[:] = paths
    try:
        import pygraphviz
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr)
        return NO_LIBRARY
    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    sys.stdout.buffer.write(graph.draw(format=file_format, prog=engine))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
