"""The workbench is killed at random moments while labels and edits are being saved."""

import html
import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from browsing import workbench
from support import wait_until

from truebar.store.labels import labels_on_record
from truebar.store.record import RecordFolder
from truebar.suite.reading import read_suite
from truebar.workflows.judge_standing import judge_standing
from truebar.workflows.samples import Samples

KILLS = 4


def fetch(url, **fields):
    try:
        with urlopen(url, urlencode(fields).encode() if fields else None, timeout=60) as reply:
            return reply.read().decode()
    except HTTPError as refusal:
        raise AssertionError(refusal.read()) from None


def until_killed(save, address, numbers, saved):
    with suppress(OSError, HTTPException):
        for number in numbers:
            save(address, number)
            saved.append(number)


def save_label(address, number):
    rating = {"item": number % 6 + 1, "criterion": "no_blame", "passed": number % 2 == 0, "note": str(number)}
    assert json.loads(fetch(address, ratings=json.dumps([rating]))) == {"saved": 1}


def save_edit(address, number):
    hidden = re.findall(r'name="(version|was:input)" value="([^"]*)"', fetch(address))
    fields = {name: html.unescape(value) for name, value in hidden} | {"is:input": f"edit {number}"}
    assert "Saved kettle-leaks" in fetch(address, **fields)


def test_all_that_was_acknowledged_is_on_disk_and_every_file_reads(example):
    example.edit("truebar.yaml", "# judge:", "judge:")
    example.run()
    before = read_suite(example.path)
    sample = Samples(before).for_rater("ana", None, 6, "new")
    rng, labels, edits, label_numbers, edit_numbers = random.Random(17), [], [], count(), count()
    for _ in range(KILLS):
        with ThreadPoolExecutor() as pool, workbench(example) as (root, server):
            savers = [
                pool.submit(until_killed, save_label, f"{root}label/{sample.id}?by=ana", label_numbers, labels),
                pool.submit(until_killed, save_edit, f"{root}set/case?id=kettle-leaks", edit_numbers, edits),
            ]
            wait_until(lambda savers=savers: (labels and edits) or any(saver.done() for saver in savers))
            time.sleep(rng.uniform(0.1, 1.2))
            server.kill()
            server.wait()
        for saver in savers:
            saver.result()
        suite = read_suite(example.path)
        assert {int(label.note) for label in labels_on_record(RecordFolder(example.path))} >= set(labels)
        assert int(suite.by_id["kettle-leaks"].input.removeprefix("edit ")) >= edits[-1]
        assert list(suite.by_id) == list(before.by_id)
        assert judge_standing(suite).outputs >= len({number % 6 for number in labels})
    for file in (example.path / "record").rglob("*.json"):
        assert json.loads(file.read_text(encoding="utf-8"))
