from posewire.service.config import Config
from posewire.service.engine import Engine, Job
from posewire.tracking.hand_tracks import HandTracks
from posewire.tracking.messages import PLAIN
from posewire_client.v1.service_pb2 import FeedOptions


def test_a_crash_resets_that_feed_alone(messages, monkeypatch):
    engine = Engine(Config())

    def process(session, index):
        return engine.process(session, FeedOptions(feed=str(session)), Job(messages[index], [], [PLAIN], None, False))

    process(0, 0), process(1, 0)
    with monkeypatch.context() as patch:
        patch.setattr(HandTracks, "report", lambda *_: 1 / 0)
        assert process(0, 5).crashed
    assert len(process(0, 1).tracks) == 1  # a tracker that had survived would refuse this earlier time
    assert not process(1, 1).crashed
    engine.close()
