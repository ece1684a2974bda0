// LatencyProfiler.h, used as its vendor's reference describes.
#include <LatencyProfiler.h>

#include <fstream>
#include <thread>
#include <type_traits>

#include "check.h"

using namespace simaai::neat;

static_assert(!std::is_copy_constructible<LatencyProfiler>::value, "it has one owner");
static_assert(!std::is_copy_assignable<LatencyProfiler>::value, "it has one owner");
static_assert(!std::is_convertible<LatencyProfiler::Options, LatencyProfiler>::value, "explicit");
static_assert(std::is_same<decltype(ProfilerKernelInvocation::bytes), std::uint32_t>::value, "");

namespace {

bool has(const std::string &text, const char *part) { return text.find(part) != std::string::npos; }

ProfilerKernelInvocation invocation(const char *backend, std::uint64_t ns) {
    ProfilerKernelInvocation it;
    it.start_ns = lateframe::now_ns();
    it.end_ns = it.start_ns + ns;
    it.backend = backend;
    it.kernel_name = "conv";
    it.bytes = 100;
    return it;
}

// A frame with one kernel.
void pass(const Run &run, std::uint64_t ns) {
    const lateframe::ScopedFrame frame(run);
    LATEFRAME_SCOPED_STAGE("infer", frame);
    run.record(invocation("MLA", ns));
}

void an_invocation_keeps_all_thirteen_fields() {
    const Run run;
    LatencyProfiler profiler;
    profiler.attach(run);
    ProfilerKernelInvocation given;
    CHECK(given.frame_id == -1 && given.output_slot == -1 && given.physical_input_index == -1);
    given.start_ns = 5000001;
    given.end_ns = 7500001;
    given.backend = "EV74";
    given.phase = "Run";
    given.physical_input_index = 1;
    given.output_slot = 2;
    given.frame_id = 412;
    given.request_id = 77;
    given.bytes = 4096;
    given.kernel_name = "\"</script>";
    given.stage_name = "resize";
    given.in_segment = "ifm";
    given.out_segment = "ofm";
    run.record(given);

    ProfilerReport report = profiler.finalize();
    CHECK_EQUAL(report.kernel_invocations.size(), 1);
    const ProfilerKernelInvocation &it = report.kernel_invocations[0];
    CHECK(it.start_ns == 5000001 && it.end_ns == 7500001 && it.duration_ms() == 2.5);
    CHECK(it.backend == "EV74" && it.phase == "Run" && it.kernel_name == given.kernel_name);
    CHECK(it.physical_input_index == 1 && it.output_slot == 2 && it.frame_id == 412);
    CHECK(it.request_id == 77 && it.bytes == 4096 && it.stage_name == "resize");
    CHECK(it.in_segment == "ifm" && it.out_segment == "ofm");
    CHECK(std::isnan(report.end_to_end.avg_latency_ms));
    std::ofstream("invocations.json") << LatencyProfiler::to_chrome_trace(report);

    report.model_path = "yolo.tar.gz";
    report.kernel_aggregates[0].total_ms = 123;
    const std::string text = LatencyProfiler::to_text(report);
    CHECK(has(text, "yolo.tar.gz") && has(text, "123 ms") && has(text, "2.50 ms"));
}

void the_ring_drops_the_oldest_and_aggregates_stay_exact() {
    LatencyProfiler::Options options;
    options.ring_capacity = 3;
    options.warmup_frames = 2;
    const Run run("camera", std::chrono::hours(1));
    LatencyProfiler profiler(options);
    profiler.attach(run);
    pass(run, 9000000);
    pass(run, 9000000);
    for (std::uint64_t ms = 1; ms <= 5; ms++) {
        pass(run, ms * 1000000);
    }

    const ProfilerReport report = profiler.finalize();
    CHECK(report.frames_total == 7 && report.warmup_frames == 2);
    CHECK(report.profiler_emits == 5 && report.profiler_dropped == 2);
    CHECK(report.kernel_invocations.size() == 3 && report.kernel_invocations[0].frame_id == 4);
    const ProfilerKernelAggregate &conv = report.kernel_aggregates.at(0);
    CHECK(conv.count == 5 && conv.total_ms == 15 && conv.avg_ms() == 3 && conv.bytes == 500);
    CHECK(conv.min_ms == 1 && conv.max_ms == 5 && conv.time.p90_ms == 4.6);
    const RunStats &frames = report.end_to_end;
    CHECK(frames.inputs_enqueued == 5 && frames.outputs_pulled == 5 && frames.late == 0);
    CHECK(frames.min_latency_ms <= frames.latency.p50_ms);
    CHECK(frames.latency.p50_ms <= frames.max_latency_ms);
    const RunStageStats &stage = report.diag.stages.at(0);
    CHECK(stage.stage_name == "infer" && stage.samples == 5 && stage.bytes == 500);
    CHECK(stage.queue_wait_samples == 5 && stage.inter_arrival_samples == 4);
    CHECK(report.input_stream.push_count == 5 && report.input_stream.pull_count == 5);

    CHECK(profiler.finalize().kernel_invocations.empty());
    pass(run, 1);
    CHECK_EQUAL(profiler.finalize().kernel_invocations.size(), 1);
    pass(run, 1);
    profiler.mark_warmup_done();
    const ProfilerReport fresh = profiler.finalize();
    CHECK(fresh.kernel_invocations.empty() && fresh.end_to_end.outputs_pulled == 0);
}

void a_session_brings_its_runs_and_no_others() {
    const Run left("left"), right("right");
    const Run other("other");
    const Session session;
    CHECK(session.add(left));
    LatencyProfiler both, apart;
    both.attach(session);
    apart.attach(other);
    CHECK(session.add(right));
    std::thread worker([&right] { pass(right, 1); });
    pass(left, 1);
    pass(other, 1);
    left.record(invocation("Memcpy", 2000000));
    worker.join();

    const ProfilerReport report = both.finalize();
    CHECK(report.end_to_end.outputs_pulled == 2 && report.runs.at(1).run == "right");
    const ProfilerMemcpySite &site = report.memcpy_sites.at(0);
    CHECK(site.site_name == "conv" && site.calls == 1 && site.total_bytes == 100);
    CHECK(site.total_ns == 2000000 && site.max_ns == 2000000 && site.avg_ms() == 2);
    CHECK_EQUAL(apart.finalize().profiler_emits, 1);
}

void what_goes_wrong_is_counted() {
    const Run run("faulty");
    LatencyProfiler profiler;
    profiler.attach(run);
    ProfilerKernelInvocation backward = invocation("MLA", 0);
    backward.end_ns -= 1000000;
    CHECK(backward.is_backward() && backward.duration_ms() == -1);
    run.record(backward);
    run.begin_frame();
    run.begin_frame().discard("queue full");

    const ProfilerReport report = profiler.finalize();
    CHECK(report.backward_invocations == 1 && report.kernel_aggregates.empty());
    CHECK(report.end_to_end.unfinished == 1 && report.input_stream.push_failures == 1);
    CHECK(has(LatencyProfiler::to_text(report), "ending before starting: 1"));
    CHECK(has(LatencyProfiler::to_chrome_trace(ProfilerReport()), "traceEvents"));
}

void a_profiler_past_the_limit_says_so_and_destruction_makes_room() {
    const Run run;
    LatencyProfiler late;
    {
        LatencyProfiler many[64];
        for (LatencyProfiler &profiler : many) {
            profiler.attach(run);
        }
        late.attach(run);
        CHECK(many[63].error().empty() && has(late.error(), "at most 64 profilers"));
        CHECK(has(LatencyProfiler::to_text(late.finalize()), "not attached"));
    }
    LatencyProfiler next;
    next.attach(run);
    CHECK(next.error().empty());
}

void the_c_functions_take_null() {
    lateframe_profiler_t *profiler = lateframe_new_profiler(nullptr);
    CHECK_EQUAL(lateframe_attach_run(profiler, nullptr), LATEFRAME_BAD_ARGUMENT);
    CHECK_EQUAL(lateframe_attach_session(nullptr, nullptr), LATEFRAME_BAD_ARGUMENT);
    CHECK_EQUAL(lateframe_add_run(nullptr, nullptr), LATEFRAME_BAD_ARGUMENT);
    CHECK(!lateframe_finalize(nullptr) && !lateframe_report_to_text(nullptr));
    const lateframe_profiler_options_t zeroed = {};
    CHECK(!lateframe_new_profiler(&zeroed) && has(lateframe_last_error(), "no size"));

    const Run run;
    CHECK_EQUAL(lateframe_attach_run(profiler, run.handle()), LATEFRAME_OK);
    const lateframe_invocation_t blank = {};
    lateframe_record_invocation(run.handle(), &blank);
    lateframe_record_invocation(nullptr, nullptr);
    lateframe_track_t *track = lateframe_new_track("npu", "queue 0");
    lateframe_kernel_t kernel = lateframe_kernel("tracked", 1, 2);
    kernel.frame = run.frame(0);
    lateframe_record_kernel(track, &kernel);
    const lateframe_report_t *report = lateframe_finalize(profiler);
    CHECK(report->profiler_emits == 2 && report->end_to_end.late == LATEFRAME_UNMEASURED);
    lateframe_free_report(report);
    lateframe_free_track(track);
    lateframe_free_profiler(profiler);
}

} // namespace

int main() {
    an_invocation_keeps_all_thirteen_fields();
    the_ring_drops_the_oldest_and_aggregates_stay_exact();
    a_session_brings_its_runs_and_no_others();
    what_goes_wrong_is_counted();
    a_profiler_past_the_limit_says_so_and_destruction_makes_room();
    the_c_functions_take_null();
}
