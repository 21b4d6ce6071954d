"""Console logs in the forms that people have, whole and damaged."""

import base64
import gzip
import itertools
import random
import re
import socket
import subprocess
import zlib
from pathlib import Path

import pytest
from log_forms import FORMS, MAILS, UNRELIABLE_FORMS, in_dump, no_markers, rewrapped, stamped
from rtems import FORMATS, WRAP, Stream, console_log, dump
from tools import KYMO, SHARED, events, kymo, needs_shared, report

SAVED_FORMS = SHARED / "rtems/saved-forms"


def encoded(log):
    return log if isinstance(log, bytes) else log.encode()


def items_of(source, **options):
    return [(event["cpu"], event["event"], event["data"]) for event in events(encoded(source), **options)]


def is_part_of(part, whole):
    rest = iter(whole)
    return all(item in rest for item in part)


def stream_in(log, **options):
    result = kymo("save", encoded(log), "-o", "out.kymo", **options)
    return Path("out.kymo").read_bytes(), result.stderr


@pytest.mark.parametrize("compress", [False, True], ids=["plain", "zlib"])
@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_very_stream(name, compress):
    for seed, form in enumerate([*FORMATS] * 2):
        stream = dump(form, steps=60 + seed, seed=seed)
        assert stream_in(FORMS[name](console_log(stream, compress))) == (bytes(stream), ""), (seed, form)


@pytest.mark.parametrize("compress", [False, True], ids=["plain", "zlib"])
@pytest.mark.parametrize("name", UNRELIABLE_FORMS)
def test_other_forms_give_the_very_stream_or_say_that_they_do_not(name, compress):
    for seed, form in enumerate(FORMATS):
        stream = dump(form, steps=60 + seed, seed=seed)
        result = kymo("save", encoded(UNRELIABLE_FORMS[name](console_log(stream, compress))), "-o", "out.kymo", status=None)
        if result.returncode == 0:
            assert Path("out.kymo").read_bytes() == bytes(stream), form
        else:
            assert result.returncode in (1, 3) and "line" in result.stderr, form


@pytest.mark.parametrize("name", MAILS)
def test_a_saved_mail_is_refused_with_what_to_do(name):
    assert "saved e-mail; save its attachment" in kymo("report", MAILS[name](console_log(dump())), status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_without_a_mark_is_refused_with_the_cause(encoding):
    assert "without a byte-order mark" in kymo("report", console_log(dump()).encode(encoding), status=1).stderr


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress, base64.b64encode, lambda s: base64.b64encode(zlib.compress(s))])
def test_a_stream_that_is_only_packed(pack):
    assert stream_in(pack(bytes(dump()))) == (bytes(dump()), "")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("form", [str, no_markers, stamped])
def test_the_last_of_several_dumps_is_read_and_any_can_be_picked(form, compress):
    streams = [dump(seed=seed) for seed in range(3)]
    log = form("".join(console_log(stream, compress) for stream in streams)).encode()
    stream, note = stream_in(log)
    assert stream == bytes(streams[2]) and "3 dumps" in note and "--dump 1" in note
    assert events(log, "--dump", "2") == events(bytes(streams[1]))
    assert "no dump 4" in kymo("report", log, "--dump", "4", status=1).stderr


def test_a_marker_alone_is_no_dump():
    log = console_log(dump()) + 'main.c:9: puts("*** BEGIN OF RECORDS BASE64 ***");\n'
    stream, note = stream_in(log)
    assert stream == bytes(dump()) and "no dump follows this marker" in note


@pytest.mark.parametrize("compress", [False, True])
def test_a_dump_without_its_first_line_is_refused(compress):
    log = in_dump(lambda lines: lines[1:])(console_log(dump(), compress))
    assert "line 3: the first line" in kymo("report", log.encode(), status=1).stderr


def odd_stream(seed):
    """Whole, but unlike what a target mostly records, or like what damage leaves."""
    chance = random.Random(seed)
    version, processors = chance.choice([9, 10]), chance.choice([1, 2, 32])
    stream = Stream(version, chance.choice([*FORMATS]), processors)
    numbers = chance.sample(range(120 if version == 9 else 17, 1024), chance.choice([1, 3, 900]))
    gap, shift, constant = chance.choice([0, 50, WRAP]), chance.randrange(0, 32, 2), chance.getrandbits(64)
    like_an_item = lambda n: (3 * n << 10 | 305) << shift
    data = chance.choice([lambda n: chance.getrandbits(64), lambda n: n << shift, like_an_item, lambda n: constant, lambda n: 0])
    for cpu in range(processors):
        count, now = chance.randrange(1, 400 // processors), chance.randrange(WRAP)
        stream.chunk_9(cpu, 0, count) if version == 9 else stream.chunk(cpu)
        for n in range(count):
            stream.add(now := now + chance.randint(0, gap), chance.choice(numbers), data(n) % 2 ** (8 * stream.item.size - 32))
    return stream


def test_a_whole_dump_is_read_as_it_is_however_odd_its_items():
    for seed in range(300):
        assert stream_in(console_log(odd_stream(seed))) == (bytes(odd_stream(seed)), ""), seed


@pytest.mark.parametrize("name, seeds", [("journal", [45, 50, 76, 150, 212, 317, 388]), ("capital_hash", [12, 181])])
def test_a_field_of_the_logs_own_is_never_taken_for_an_odd_dumps_last_line(name, seeds):
    for seed in seeds:
        assert stream_in(FORMS[name](console_log(odd_stream(seed)))) == (bytes(odd_stream(seed)), ""), seed


def test_a_line_that_can_be_read_in_two_ways_is_damage():
    log = UNRELIABLE_FORMS["output_near_a_lines_end"](console_log(odd_stream(47)))
    assert "line 8: this line of the dump is damaged" in stream_in(log, status=3)[1]


@pytest.mark.parametrize("form, rest", [("le32", 7), ("be32", 7), ("le64", 3), ("be64", 3)])
def test_two_losses_that_leave_the_end_in_step_are_still_found(form, rest):
    log = console_log(dump(form, steps=300))
    source = in_dump(lambda lines: lines[:10] + lines[11:25] + lines[25 + rest :])(log)
    assert is_part_of(items_of(source, status=3), items_of(log))


# The dump's lines begin at line 4 of the log.
DAMAGE = {
    "missing": lambda line: [],
    "one_digit_lost": lambda line: [line[:20] + line[21:]],
    "three_digits_lost": lambda line: [line[:70] + line[73:]],
    "whole_items_lost": lambda line: [line[:7] + line[39:]],
    "nearly_all_lost": lambda line: [line[:5]],
    "digit_added": lambda line: [line[:30] + "Q" + line[30:]],
    "garbled": lambda line: [line[:33] + "\ufffd?" + line[35:]],
    "output_within": lambda line: [line[:40] + "[cpu1] tick" + line[40:]],
    "words_within": lambda line: [line[:40] + "eth0 is up" + line[40:]],
    "output_that_restores_the_width": lambda line: [line[:72] + "eth0: upAAAA"],
}


def damaged(log, kind, *places):
    return in_dump(lambda lines: [new for n, line in enumerate(lines) for new in (DAMAGE[kind](line) if n in places else [line])])(log)


def lines_named(text):
    return [int(number) for number in re.findall(r"line (\d+):", text)]


@pytest.mark.parametrize("form, version", [("le32", 10), ("le64", 10), ("be32", 9), ("be64", 10)])
@pytest.mark.parametrize("kind", DAMAGE)
def test_plain_base64_resumes_after_damage_and_makes_nothing_up(kind, form, version):
    stream = dump(form, version, processors=2, steps=90)
    log, whole = console_log(stream), items_of(bytes(stream))
    for place in range(4, len(bytes(stream)) // 57 - 1, 5):
        source = damaged(log, kind, place)
        left = items_of(source, status=3)
        for cpu in 0, 1:
            assert is_part_of([item for item in left if item[0] == cpu], [item for item in whole if item[0] == cpu]), place
        assert len(left) >= len(whole) - 24, place
        assert abs(lines_named(kymo("report", source.encode(), status=3).stderr)[0] - (4 + place)) <= 1, place


@pytest.mark.parametrize("name", ["kernel_time", "json", "ending_crcrlf", "utf-16"])
def test_damage_in_several_places_is_named_by_the_logs_own_lines(name):
    stream = dump(steps=200)
    source = FORMS[name](damaged(console_log(stream), "three_digits_lost", 10, 11, 30))
    left, whole = items_of(source, status=3), items_of(bytes(stream))
    assert is_part_of(left, whole) and len(left) >= len(whole) - 25
    assert lines_named(kymo("print", encoded(source), status=3).stderr) == [14, 34]


@pytest.mark.parametrize("missing", [1, 2, 3, 5])
@pytest.mark.parametrize("form", FORMATS)
def test_missing_lines_are_named_once_wherever_the_last_line_ends(form, missing):
    for steps in range(100, 112):
        stream = dump(form, steps=steps)
        source = in_dump(lambda lines: lines[:10] + lines[10 + missing :])(console_log(stream))
        warnings = stream_in(source, status=3)[1]
        assert lines_named(warnings) == [14] and "part of the dump is missing" in warnings, steps
        assert is_part_of(items_of(source, status=3), items_of(bytes(stream))), steps


@pytest.mark.parametrize("form", FORMATS)
def test_two_lines_that_ran_into_one_of_full_width(form):
    log = console_log(dump(form, steps=120))
    whole = items_of(log)
    for n, column in itertools.product(range(8, 14), range(20, 52, 6)):
        source = in_dump(lambda lines: [*lines[:n], lines[n][:column] + lines[n + 1][column:], *lines[n + 2 :]])(log)
        left = items_of(source, status=3)
        assert is_part_of(left, whole) and len(left) >= len(whole) - 16, (n, column)
        assert lines_named(stream_in(source, status=3)[1]) in ([4 + n], [5 + n]), (n, column)


@pytest.mark.parametrize("output", ["[cpu1] tick", "[cpu1] tick\n"])
def test_a_checksum_lets_output_be_taken_out_of_any_place_in_a_line(output):
    stream = dump()
    for column in range(1, 76):
        source = in_dump(lambda lines: [*lines[:4], lines[4][:column] + output + lines[4][column:], *lines[5:]])
        assert stream_in(source(console_log(stream, True))) == (bytes(stream), ""), column


def test_output_near_a_lines_end_is_taken_out_even_if_the_rest_reads_like_a_word():
    streams = [dump(seed=seed) for seed in range(200)]
    like_a_word = [s for s in streams if re.fullmatch("[A-Za-z][a-z]{3}", console_log(s, True).splitlines()[7][72:])]
    assert like_a_word
    for stream in like_a_word:
        assert stream_in(UNRELIABLE_FORMS["output_near_a_lines_end"](console_log(stream, True))) == (bytes(stream), "")


@pytest.mark.parametrize("missing", [1, 2])
def test_a_steady_tick_out_of_step_is_not_taken_for_events(missing):
    stream = Stream().chunk().anchor(2_500_000)
    for now in range(2_500_010, 2_520_000, 34):
        stream.interrupt(now, now + 22)
    whole = items_of(bytes(stream))
    for place in range(10, 150, 11):
        source = in_dump(lambda lines: lines[:place] + lines[place + missing :])(console_log(stream))
        left = items_of(source, status=3)
        assert is_part_of(left, whole) and len(left) >= len(whole) - 24, place


def test_a_burst_of_new_kinds_of_event_at_one_time_is_found_again():
    stream = Stream(9, "be32").chunk_9(0, 0, 401).add(340_000, "LINE", 0x40001310)
    for n in range(400):
        stream.add(340_020 + n // 20 * 60, 120 + n // 4 + n % 4, n % 4)
    whole = items_of(bytes(stream))
    for place in range(9, 50, 4):
        for kind in "missing", "three_digits_lost":
            left = items_of(damaged(console_log(stream), kind, place), status=3)
            assert is_part_of(left, whole) and len(left) >= len(whole) - 24, (kind, place)


def test_events_between_two_damaged_lines_keep_their_processor():
    stream = dump("le64", processors=2, steps=200)
    source = damaged(console_log(stream), "three_digits_lost", 10, 13)
    second = [[item for item in items if item[0] == 1] for items in (items_of(source, status=3), items_of(bytes(stream)))]
    assert second[0] == second[1]


def test_a_short_line_before_the_last_is_not_joined_to_it():
    log = console_log(dump(steps=61))
    for lost in range(1, 70):
        source = in_dump(lambda lines: [*lines[:-2], lines[-2][lost:], lines[-1]])(log)
        assert is_part_of(items_of(source, status=3), items_of(log)), lost


def test_output_that_makes_up_for_a_lines_start_is_not_taken_for_it():
    log = console_log(dump())
    for n in range(3, 12):
        source = in_dump(lambda lines: [*lines[:n], lines[n][:4] + "[cpu1] tick" + lines[n][4:], *lines[n + 1 :]])(log)
        assert is_part_of(items_of(source, status=None), items_of(log)), n


@pytest.mark.parametrize("output", ["[cpu1] tick", "[cpu1] tick\n", "eth0: up", "eth0: up\n", "watchdog\n"])
def test_output_at_any_place_in_a_plain_line_makes_nothing_up(output):
    log = console_log(dump())
    whole = items_of(log)
    for column in range(1, 76):
        source = in_dump(lambda lines: [*lines[:6], lines[6][:column] + output + lines[6][column:], *lines[7:]])(log)
        left = items_of(source, status=None)
        assert left == whole or (is_part_of(left, whole) and lines_named(stream_in(source, status=3)[1])), column


def test_a_word_after_a_cut_makes_up_no_event():
    log = console_log(dump(steps=200))
    lines, whole = log.splitlines(True), items_of(log)
    for kept in range(12, 20):
        for after in "Boot\n", "OK\n", lines[kept][:27] + "Booting\n":
            left = items_of("".join(lines[:kept]) + after, status=3)
            assert left == whole[: len(left)], (kept, after)


def test_a_cut_between_items_without_markers_gets_a_note():
    digits = base64.encodebytes(bytes(dump(steps=200))[: 16 * 57])
    assert "line 16: the dump ends with a full line" in stream_in(digits)[1]


def test_damage_is_found_after_the_lines_were_wrapped_again():
    stream = dump(steps=200)
    source = rewrapped(64)(damaged(console_log(stream), "three_digits_lost", 20))
    left, whole = items_of(source, status=3), items_of(bytes(stream))
    assert is_part_of(left, whole) and len(left) >= len(whole) - 16


def test_a_run_does_not_go_on_across_damage_and_a_saved_stream_remembers():
    source = damaged(console_log(dump(steps=200)), "missing", 20).encode()
    saved, _ = stream_in(source, status=3)
    assert events(saved, status=3) == events(source, status=3)
    assert "the input is damaged" in kymo("print", saved, status=3).stdout.decode()
    assert not any("wrong thread" in warning for warning in report(source, status=3)["warnings"])


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("after", ["", "\nBooting...\nready\n", "U-Boot 2030.1\n"])
def test_a_cut_gives_all_before_it_and_names_the_line(compress, after):
    stream = dump(steps=200)
    lines = console_log(stream, compress).splitlines(True)
    source = "".join(lines[:19]) + lines[19][:41] + after
    left, whole = items_of(source, status=3), items_of(bytes(stream))
    assert left == whole[: len(left)] and len(left) > 95
    assert lines_named(kymo("report", source.encode(), status=3).stderr)[0] in (19, 20)


def test_compressed_data_is_not_read_past_a_damaged_line():
    stream = dump(steps=200)
    source = damaged(console_log(stream, True), "three_digits_lost", 15)
    left = items_of(source, status=3)
    assert left == items_of(bytes(stream))[: len(left)] and len(left) > 50
    assert lines_named(kymo("report", source.encode(), status=3).stderr) == [19]


def test_damage_that_only_a_checksum_shows_is_announced():
    packed = bytearray(zlib.compress(bytes(dump())))
    packed[-1] ^= 1
    for source in base64.encodebytes(packed), bytes(packed):
        assert "may be wrong" in report(source, status=3)["warnings"][0]
    assert "cut short" in report(gzip.compress(bytes(dump()))[:-30], status=3)["warnings"][0]


def test_text_after_a_raw_stream_is_not_read_as_events():
    source = bytes(dump()) + b"*** FATAL ***\r\nfatal source: 4\r\n"
    assert events(source, status=3) == events(bytes(dump()))


def test_a_line_beyond_the_limit_is_refused():
    assert "line 1 is longer than 16 MiB" in kymo("report", b"x " * (9 << 20), status=1).stderr


SMALL = dump(steps=8)
WRAPPINGS = {
    "raw": bytes(SMALL),
    "plain": console_log(SMALL).encode(),
    "zlib": stamped(console_log(SMALL, True)).encode(),
    "gzip": gzip.compress(console_log(SMALL, True).encode("utf-16")),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_one_byte_at_a_time_reads_like_all_at_once(name):
    # Each write to this kind of socket is one read.
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with near, far, subprocess.Popen([KYMO, "print", "-"], stdin=far, stdout=subprocess.PIPE) as reader:
        for byte in WRAPPINGS[name]:
            near.send(bytes([byte]))
        near.shutdown(socket.SHUT_WR)
        assert (reader.stdout.read(), reader.wait()) == (kymo("print", bytes(SMALL)).stdout, 0)


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_cut_at_any_byte_gives_a_start_of_the_stream_or_a_reason(name):
    for size in range(len(WRAPPINGS[name])):
        Path("out.kymo").write_bytes(b"")
        result = kymo("save", WRAPPINGS[name][:size], "-o", "out.kymo", status=None)
        saved = Path("out.kymo").read_bytes()
        assert result.returncode in (0, 1, 3) and bytes(SMALL).startswith(saved), size
        # Only a raw stream that is cut between items cannot show it.
        assert result.returncode != 0 or saved == bytes(SMALL) or name == "raw", size


@needs_shared
@pytest.mark.parametrize("name", sorted(path.name for path in SAVED_FORMS.glob("*")))
def test_real_saved_forms(name):
    source, captures = SAVED_FORMS / name, SHARED / "rtems/captures"
    if name == "characters-dropped.log":
        left, whole = items_of(source.read_bytes(), status=3), items_of((captures / "rv64_up_fatal_in_isr.log").read_bytes())
        assert is_part_of(left, whole) and len(left) == len(whole) - 6
        assert lines_named(kymo("report", source, status=3).stderr) == [234]
    elif name == "cut-by-reset.log":
        left, whole = items_of(source.read_bytes(), status=3), items_of((captures / "rv32_up_overflow_zlib.log").read_bytes())
        assert left == whole[:303]
        assert re.search("line 60: .*relative", str(report(source, status=3)["warnings"]))
    else:
        result, expected = report(source), report(captures / "rv32_up_overflow_zlib.log")
        notes = result.pop("warnings")
        assert result | {"warnings": []} == expected and events(source) == events(captures / "rv32_up_overflow_zlib.log")
        assert ["--dump 1" in note for note in notes] == [True] * (name == "two-boots.log")
