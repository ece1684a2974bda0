from conftest import COMMAND, MS, Recorded, run, write_script


def record(folder, source):
    ran = run([COMMAND, "record", "--cuda", "--", *write_script(folder, source)], folder)
    assert ran.returncode == 0, ran.stderr
    return Recorded(folder / "trace.lft")


def test_ranges_and_marks_of_a_program_that_knows_nothing_of_lateframe(tmp_path):
    recorded = record(
        tmp_path,
        """
        import threading, time, nvtx
        request = nvtx.start_range("request")
        for n in range(5):
            with nvtx.annotate("enqueue", domain="TensorRT", payload=n):
                with nvtx.annotate("größe <1>"):
                    time.sleep(0.002)
                nvtx.mark("done")
        ender = threading.Thread(target=nvtx.end_range, args=[request])
        ender.start()
        ender.join()
        nvtx.end_range(request)
        nvtx.pop_range()
        """,
    )
    outer, inner = recorded.named("enqueue"), recorded.named("größe <1>")
    assert [it.arguments for it in outer] == [
        {"domain": "TensorRT", "payload": n} for n in range(5)
    ]
    assert [it.depth for it in outer + inner] == [0] * 5 + [1] * 5
    assert min(it.duration for it in inner) >= 2 * MS
    request = recorded.one("request")
    assert request.duration >= outer[-1].end - outer[0].start and request.end >= outer[-1].end
    assert recorded.report["markers"] == [{"name": "done", "count": 5}]
    recorded.assert_healthy()
    ran = run([COMMAND, "report", "trace.lft", "--frame", "enqueue"], tmp_path)
    assert "Frames: 5 finished" in ran.stdout


def test_each_domain_has_its_own_stack_and_ranges_fall_in_frames(tmp_path):
    recorded = record(
        tmp_path,
        """
        import lateframe, nvtx
        with lateframe.Run("camera").begin_frame(7), lateframe.span("infer"):
            nvtx.push_range("first", domain="a")
            nvtx.push_range("second", domain="b")
            nvtx.pop_range(domain="a")
            nvtx.pop_range(domain="b")
        nvtx.push_range("never popped")
        """,
    )
    first, second = recorded.one("first"), recorded.one("second")
    assert first.start < second.start < first.end < second.end
    assert (first.frame, first.stage) == (7, "infer")
    assert recorded.report["health"]["unfinished_spans"] == 1


def test_ranges_past_the_limits_are_counted(tmp_path):
    recorded = record(
        tmp_path,
        """
        import nvtx
        for started in [nvtx.start_range("open") for _ in range(4100)]:
            nvtx.end_range(started)
        """,
    )
    assert len(recorded.named("open")) == 4096
    assert recorded.report["health"]["lost_events"] == 4


def test_numbers_in_names_become_arguments_however_many_there_are(tmp_path):
    recorded = record(
        tmp_path,
        """
        import nvtx
        for n in range(20_000):
            with nvtx.annotate(f"queueInput batch_num={n}"):
                nvtx.mark(f"sent #{n}") if n < 3 else None
        """,
    )
    assert [(it["name"], it["count"]) for it in recorded.report["spans"]] == [
        ("queueInput", 20_000)
    ]
    assert recorded.named("queueInput")[7].arguments["batch_num"] == 7
    assert recorded.report["markers"] == [{"name": "sent", "count": 3}]
