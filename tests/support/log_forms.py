"""The forms in which a console log reaches its reader. Each takes its text, and gives text or bytes."""

import base64
import email.message
import email.policy
import gzip
import html
import itertools
import json
import quopri
import random
import re
import textwrap

DIGITS = re.compile(r"(?<=\*\*\*\n)(?:[A-Za-z0-9+/=]+\n)+(?=\*\*\* END)")


def each_line(change):
    return lambda log: "".join(change(line, number) + "\n" for number, line in enumerate(log.splitlines()))


def in_dump(change):
    """`change` takes and gives the lines between the markers."""
    return lambda log: DIGITS.sub(lambda found: "".join(line + "\n" for line in change(found[0].split())), log)


def pieces(text, widths):
    while text:
        width = next(widths)
        yield text[:width]
        text = text[width:]


def rewrapped(*widths):
    return in_dump(lambda lines: pieces("".join(lines), itertools.cycle(widths)))


def folded(width):
    return each_line(lambda line, _: "\n".join(pieces(line, itertools.repeat(width))))


def with_output(*others):
    """Puts one of `others` after every third line, and before and after the last."""

    def insert(lines):
        texts = itertools.cycle(others)
        return [t for n, line in enumerate(lines) for t in [line, next(texts)][: 1 + (n % 3 == 0 or n >= len(lines) - 2)]]

    return in_dump(insert)


def interrupted(output):
    return in_dump(lambda lines: [*lines[:4], lines[4][:40] + output, lines[4][40:], *lines[5:]])


def broken_at(column, output):
    """`output` breaks into a line, and ends its own."""
    return in_dump(lambda lines: [*lines[:4], lines[4][:column] + output, lines[4][column:], *lines[5:]])


def mail(encoding, attached=False, with_html=False):
    def send(log):
        message = email.message.EmailMessage(email.policy.SMTP)
        message["Subject"] = "It crashed"
        message.set_content("See the log.\n-- \nA user" if attached else log, cte=encoding)
        if attached:
            message.add_attachment(log, filename="console.log", cte=encoding)
        if with_html:
            message.add_alternative(log.replace("\n", "<br>"), subtype="html", cte=encoding)
        return bytes(message)

    return send


def each_read(write):
    """As from a logger that writes what each read of the port gave."""
    return lambda log: "".join(write(read) + "\n" for read in pieces(log, itertools.cycle([190, 53, 120, 87])))


def foreign_digits(size, seed=1):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def shuffled_fields(line, number):
    fields = [("MESSAGE", line), ("_PID", "5"), ("_EXE", "/usr/bin/qemu-system-riscv64"), ("TIME", str(17 * 10**14 + number))]
    return json.dumps(dict(random.Random(number).sample(fields, 4)))


def no_markers(log):
    return "".join(line for line in log.splitlines(True) if "RECORDS" not in line)


def chain(*forms):
    def apply(log):
        for form in forms:
            log = form(log)
        return log

    return apply


stamped = each_line(lambda line, n: f"[{n * 7.3:8.3f}] {line}")
coloured = each_line(lambda line, n: f"\x1b[1;3{n % 8}m{line[:30]}\x1b[0m{line[30:]}\x1b(B\x1b[K")
quoted = each_line(lambda line, _: f"> > {line}")

PREFIXES = {
    "kernel_time": stamped,
    "iso_time": each_line(lambda line, n: f"2031-01-02T03:04:{n % 60:02}.{n * 977:07}Z {line}"),
    "syslog": each_line(lambda line, n: f"Jan {n % 20:2} 03:04:05 rig-7 serial/tty0[{n + 90}]: {line}#015"),
    "runner": each_line(lambda line, _: f"] {line}"),
    "mail": quoted,
    "numbered": each_line(lambda line, n: f"{n * 9:6}\t{line}"),
    "grep": each_line(lambda line, n: f"logs/run.txt:{n * 9}:{line}"),
    "diff": each_line(lambda line, _: f"+{line}"),
    "touching_time": each_line(lambda line, n: f"12:00:{n % 60:02}.{n % 1000:03}{line}"),
    "touching_counter": each_line(lambda line, n: f"{n * 13}{line}"),
    "container": each_line(lambda line, n: f"{'9f3c' * 16} {random.Random(n).getrandbits(32):08x} | {line}"),
    "long_path": each_line(lambda line, _: f"/srv/{'build/Agent7/' * 5}console: {line}"),
    "box": each_line(lambda line, _: f"\u2502 板 {line:80} \u2502"),
    "logfmt": each_line(lambda line, n: f'level=info seq={n} msg="{line}" port=ttyS0'),
    "json": each_line(lambda line, n: json.dumps({"log": line + "\r\n", "time": n}).replace("/", "\\/")),
    "html": each_line(lambda line, _: f"<span>{html.escape(line)}</span><br>"),
    "nanoseconds": each_line(lambda line, n: f"{17 * 10**17 + n * 12345} {line}"),
    "capital_hash": each_line(lambda line, n: f"{random.Random(n).getrandbits(256):064X} {line}"),
    "path_after": each_line(lambda line, _: f"{line} [/srv/builds/board/firmware/tests/integration/rtems/serial/console.py:12]"),
    "gitlab": each_line(lambda line, n: f"2031-01-02T03:04:05.{n:06}Z 01O{'+' if n % 7 == 3 else ' '}{line}"),
    "jenkins": each_line(lambda line, n: f"\x1b[8mha:////{foreign_digits(90, n)}\x1b[0m{line}"),
    "journal": each_line(shuffled_fields),
    "less": each_line(lambda line, _: f"ESC[32m{line}ESC[0m"),
    "cat_a": each_line(lambda line, _: f"^[[0m{line}^M$"),
}

FORMS = PREFIXES | {
    "colour": coloured,
    "title_and_flow_control": each_line(lambda line, _: f"\x1b]0;a Title\x07{line[:9]}\x13\x11{line[9:]}"),
    **{f"ending_{name}": lambda log, end=end: log.replace("\n", end) for name, end in {
        "crlf": "\r\n", "cr": "\r", "crcrlf": "\r\r\n", "lfcr": "\n\r", "nel": "\x85", "ls": "\u2028", "double": "\n\n"
    }.items()},
    **{name: lambda log, name=name: log.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    **{name: lambda log, name=name: ("\ufeff" + log).encode(name) for name in ("utf-16-be", "utf-32-be")},
    "half_a_character": lambda log: ("\ud800" + log).encode("utf-16", "surrogatepass")[:-1],
    "appended_utf_16": lambda log: b"first boot\n" * 900 + log.encode("utf-16"),
    **{f"wrapped_{width}": rewrapped(width) for width in (4, 19, 40, 64, 70, 72, 80, 100, 10**6)},
    "wrapped_unevenly": rewrapped(61, 75, 50, 68, 79, 33, 66),
    **{f"folded_{width}": folded(width) for width in (30, 60, 72, 75)},
    "indented": lambda log: textwrap.indent(log, "\t  "),
    "trailing_blanks": each_line(lambda line, n: line + " " * (n % 3)),
    "one_line": lambda log: " ".join(log.split()),
    "one_json_string": json.dumps,
    "noise_before": lambda log: random.Random(1).randbytes(3000) + log.replace("\n*** BEGIN", "ab*** BEGIN").encode(),
    "other_base64_before": lambda log: "TWFu" * 19 + "\n" + "-----\n" + log,
    "sentences_between": with_output("eth0: link down", "tick 5", "*** warning ***", "x" * 30 + " " + "y" * 9),
    "words_between": with_output("OK", "done", "watchdog", "0123456789abcdef" * 4, "ready"),
    "output_after_a_line": in_dump(lambda lines: [line + " [irq 3]" * (n == 2) + "usb: up" * (n == 5) for n, line in enumerate(lines)]),
    "output_inside_a_line": interrupted("[cpu1] tick"),
    "words_inside_a_line": interrupted("eth0: link down"),
    "no_markers": no_markers,
    "only_the_digits": lambda log: DIGITS.search(log)[0].rstrip(),
    "no_padding": lambda log: log.replace("=", ""),
    "no_begin_marker": lambda log: re.sub(".*BEGIN.*\n", "", log),
    "no_end_marker": lambda log: re.sub(".*END OF.*\n", "", log),
    "gzip": lambda log: gzip.compress(log[:700].encode()) + gzip.compress(log[700:].encode()),
    "stamped_without_markers": chain(no_markers, stamped),
    "wrapped_without_markers": chain(rewrapped(64), no_markers),
    "stamped_and_folded": chain(stamped, folded(80)),
    "stamped_with_words": chain(with_output("OK", "link down"), stamped),
    "wrapped_with_words": chain(rewrapped(64), with_output("OK", "link down")),
    "quoted_and_folded_in_turn": chain(quoted, folded(72), quoted),
    "filled": lambda log: textwrap.fill(log, 72),
    "wrapped_152": rewrapped(152),
    "last_lines_joined": in_dump(lambda lines: [*lines[:-2], lines[-2] + lines[-1]]),
    "html_on_one_line": lambda log: html.escape(log).replace("\n", "<br>").replace("+", "&#x2B;").replace("/", "&#47;"),
    "xml_attribute": lambda log: '<failure message="' + log.replace("\n", "&#xD;&#xA;") + '"/>',
    "python_list": lambda log: repr(log.encode().splitlines(True)),
    "markdown": lambda log: re.sub("[*+=]", r"\\\g<0>", log),
    "stamped_reads": each_read(lambda read: "[1.250] " + read.rstrip()),
    "terminal_recording": each_read(lambda read: json.dumps([1.25, "o", read])),
    "cursor_moves": lambda log: "".join(f"\x1b[{n + 1};1H10:00:00 {line}" for n, line in enumerate(log.splitlines())),
    "backspaces": each_line(lambda line, _: line[:30] + "|\b\x7f" + line[30:]),
    "screen_title": each_line(lambda line, _: f"\x1bkbash\x1b\\{line}"),
    "invisible_breaks": each_line(lambda line, _: f"{line[:30]}\u200b{line[30:60]}\xad{line[60:]}"),
    "long_words_between": with_output("/opt/rtems/6/src/rtems/cpukit/score/src/threaddispatch.c:120", "WatchdogTimerExpired"),
    "rules_and_numbers_between": with_output("+" * 79, "/" * 60, "0x0000000080001234"),
    "other_base64_between": with_output("token: " + foreign_digits(57)),
    "many_words_between": with_output("\n".join(["ok"] * 40)),
    "wrapped_unevenly_with_words": chain(rewrapped(61, 75, 50, 68), with_output("OK", "link down")),
    "a_word_inside_a_line": broken_at(40, "tick"),
    "small_and_wrapped_without_markers": chain(rewrapped(100), no_markers),
    "everything": chain(with_output("link down"), coloured, stamped, quoted, lambda log: gzip.compress(log.encode("utf-16"))),
}

MAILS = {
    **{f"mail_{encoding}": mail(encoding) for encoding in ("base64", "quoted-printable", "7bit")},
    "mail_attachment": mail("base64", attached=True),
    "mail_with_html": mail("quoted-printable", with_html=True),
}

# These may give an error or a warning of damage.
UNRELIABLE_FORMS = {
    "quoted_printable": lambda log: quopri.encodestring(quoted(log).replace("\n", "\r\n").encode()),
    "quoted_printable_colour": lambda log: quopri.encodestring(coloured(log).encode()),
    "telnet": lambda log: log.encode().replace(b"AA", b"A\xff\xf1A"),
    "noise_like_a_byte_order_mark": lambda log: b"\xff\xfe\x80" + log.encode(),
    "appended_to_utf_16": lambda log: ("first boot\n" * 300).encode("utf-16") + log.encode(),
    "utf_16_with_converted_endings": lambda log: log.encode("utf-16").replace(b"\n", b"\r\n"),
    "a_line_twice": in_dump(lambda lines: [*lines[:4], *lines[3:]]),
    "every_line_twice": each_line(lambda line, _: f"{line}\nINFO: {line}"),
    "output_near_a_lines_end": broken_at(72, "eth0: up"),
    "a_rule_as_wide_as_a_row": with_output("+" * 76),
}
