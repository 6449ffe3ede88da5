import json
import random

from support.rail_ends import arrived, long_parcel, parcel
from twinrail.rails import frames


def cut(sent, room_chars):
    cutter, memo, bodies = frames.Cutter(sent), {}, []
    while True:
        frame = cutter.next_frame(memo, room_chars)
        assert len(frame) <= room_chars
        bodies += frames.find_bodies(frame)
        if cutter.mark_sent(memo, frame):
            assert memo == {}
            return bodies


def test_pieces_join_in_any_order_with_repeats_and_a_change_of_post_size():
    for seed in range(60):
        dice = random.Random(seed)
        sent = [long_parcel(number, dice.randint(300, 6000)) for number in range(3)]
        bodies = [body for one in sent for body in cut(one, dice.randint(100, 900))]
        bodies += dice.sample(bodies, 3) + cut(sent[0], dice.randint(100, 900))[:2]
        dice.shuffle(bodies)
        memo, got = {}, []
        while bodies:
            count = dice.randint(1, 9)
            frames.take_in(memo, bodies[:count])
            got += frames.hand_out(memo)
            memo, bodies = json.loads(json.dumps(memo)), bodies[count:]
        assert set(got) == set(arrived(sent)), f"seed {seed}"


def test_a_sender_that_moves_on_to_another_parcel_starts_it_from_the_top():
    memo, first = {}, frames.Cutter(long_parcel(1, 3000))
    first.mark_sent(memo, first.next_frame(memo, 500))
    assert frames.Cutter(long_parcel(1, 3000)).sent_chars(memo) > 0
    assert frames.Cutter(long_parcel(2, 3000)).sent_chars(memo) == 0


def test_a_swapped_piece_yields_no_event():
    memo, bodies = {}, cut(long_parcel(1, 3000), 500)
    bodies[2] = bodies[2][:-4] + "AAAA"
    frames.take_in(memo, bodies)
    assert frames.hand_out(memo) == []


def test_loads_that_are_never_finished_do_not_fill_the_memo():
    memo = {}
    for number in range(100):
        frames.take_in(memo, [f"P{number:012x}{start << 16:06x}200000{'x' * 60_000}" for start in range(4)])
    assert len(json.dumps(memo)) < frames.MAX_HELD_CHARS
    frames.take_in(memo, [f"P{number:012x}000000200000x" for number in range(1000, 9000)])
    assert len(memo["pieces"]) == frames.MAX_OPEN_LOADS
    frames.take_in(memo, cut(long_parcel(1, 3000), 500))
    assert frames.hand_out(memo) == arrived([long_parcel(1, 3000)])


def test_an_unfinished_load_is_forgotten_after_a_week(monkeypatch):
    memo = {}
    frames.take_in(memo, cut(long_parcel(1, 3000), 500)[:2])
    later_s = frames.time.time() + frames.MAX_HELD_S + 1
    monkeypatch.setattr(frames.time, "time", lambda: later_s)
    frames.take_in(memo, [])
    assert memo == {}


def test_small_posts_that_unpack_large_are_handed_out_a_few_at_a_time():
    memo, sent = {}, [parcel(number, "x" * 1_000_000) for number in range(20)]
    frames.take_in(memo, [frames.WHOLE + frames.pack([one]) for one in sent])
    hauls = []
    while frames.waiting(memo):
        hauls.append(frames.hand_out(memo))
    assert max(map(len, hauls)) <= 9
    assert [one for haul in hauls for one in haul] == arrived(sent)
