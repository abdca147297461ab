import pandas as pd


def assert_same_snapshot(actual, expected):
    assert actual.now == expected.now
    for name, frame in {**expected.nodes, **expected.edges}.items():
        pd.testing.assert_frame_equal({**actual.nodes, **actual.edges}[name], frame, obj=str(name))
