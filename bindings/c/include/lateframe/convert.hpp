// Reports from the C library's form and back to it. Include lateframe.hpp, and not this.
#ifndef LATEFRAME_CONVERT_HPP
#define LATEFRAME_CONVERT_HPP

#include <algorithm>

#include "report.hpp"

namespace lateframe {
namespace detail {

inline double ms(std::uint64_t ns) {
    return ns == LATEFRAME_UNMEASURED ? NAN : static_cast<double>(ns) / 1e6;
}
inline double us(std::uint64_t ns) { return ms(ns) * 1e3; }
inline std::uint64_t ns(double in_ms) {
    return in_ms >= 0 && in_ms < 9e12 ? static_cast<std::uint64_t>(std::llround(in_ms * 1e6))
                                      : LATEFRAME_UNMEASURED;
}

inline Percentiles percentiles(const lateframe_times_t &it) {
    Percentiles out;
    out.p50_ms = ms(it.p50_ns);
    out.p90_ms = ms(it.p90_ns);
    out.p99_ms = ms(it.p99_ns);
    out.p999_ms = ms(it.p999_ns);
    return out;
}

inline lateframe_times_t times(std::uint64_t count, double total_ms, double min_ms, double max_ms,
                               const Percentiles &at) {
    return {count,         total_ms > 0 ? ns(total_ms) : 0,
            ns(min_ms),    ns(mean(total_ms, count)),
            ns(at.p50_ms), ns(at.p90_ms),
            ns(at.p99_ms), ns(at.p999_ms),
            ns(max_ms)};
}

inline KernelInvocation from_c(const lateframe_invocation_t &it) {
    KernelInvocation out;
    out.start_ns = it.start_ns;
    out.end_ns = it.end_ns;
    out.backend = it.backend;
    out.phase = it.phase;
    out.physical_input_index = it.physical_input_index;
    out.output_slot = it.output_slot;
    out.frame_id = it.frame_id;
    out.request_id = static_cast<std::uint32_t>(it.request_id);
    out.bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(it.bytes, UINT32_MAX));
    out.kernel_name = it.kernel_name;
    out.stage_name = it.stage_name;
    out.in_segment = it.in_segment;
    out.out_segment = it.out_segment;
    out.run = it.run;
    return out;
}

inline RunStats from_c(const lateframe_end_to_end_t &it) {
    RunStats out;
    out.inputs_enqueued = it.inputs_enqueued;
    out.inputs_dropped = it.inputs_dropped;
    out.inputs_pushed = it.inputs_enqueued - std::min(it.inputs_enqueued, it.inputs_dropped);
    out.outputs_ready = it.outputs_pulled + it.outputs_dropped;
    out.outputs_pulled = it.outputs_pulled;
    out.outputs_dropped = it.outputs_dropped;
    out.avg_latency_ms = ms(it.latency.mean_ns);
    out.min_latency_ms = ms(it.latency.min_ns);
    out.max_latency_ms = ms(it.latency.max_ns);
    out.latency = percentiles(it.latency);
    out.unfinished = it.unfinished;
    out.unmeasured = it.unmeasured;
    out.late = it.late == LATEFRAME_UNMEASURED ? -1 : static_cast<std::int64_t>(it.late);
    out.run = it.run;
    return out;
}

inline lateframe_end_to_end_t to_c(const RunStats &it) {
    const std::uint64_t count = it.outputs_pulled - std::min(it.outputs_pulled, it.unmeasured);
    return {it.run.c_str(),
            it.inputs_enqueued,
            it.inputs_dropped,
            it.outputs_dropped,
            it.outputs_pulled,
            it.unfinished,
            it.unmeasured,
            it.late < 0 ? LATEFRAME_UNMEASURED : static_cast<std::uint64_t>(it.late),
            times(count, it.avg_latency_ms * static_cast<double>(count), it.min_latency_ms,
                  it.max_latency_ms, it.latency)};
}

inline StageStats from_c(const lateframe_stage_stats_t &it) {
    StageStats out;
    out.stage_name = it.stage_name;
    out.samples = it.time.count;
    out.total_us = us(it.time.total_ns);
    out.max_us = us(it.time.max_ns);
    out.queue_wait_samples = it.queue_wait.count;
    out.queue_wait_total_us = us(it.queue_wait.total_ns);
    out.queue_wait_max_us = us(it.queue_wait.max_ns);
    out.inter_arrival_samples = it.inter_arrival.count;
    out.inter_arrival_total_us = us(it.inter_arrival.total_ns);
    out.inter_arrival_max_us = us(it.inter_arrival.max_ns);
    out.bytes = it.bytes;
    out.time = percentiles(it.time);
    out.queue_wait = percentiles(it.queue_wait);
    out.inter_arrival = percentiles(it.inter_arrival);
    return out;
}

inline lateframe_stage_stats_t to_c(const StageStats &it) {
    return {it.stage_name.c_str(),
            times(it.samples, it.total_us / 1e3, NAN, it.max_us / 1e3, it.time),
            times(it.queue_wait_samples, it.queue_wait_total_us / 1e3, NAN,
                  it.queue_wait_max_us / 1e3, it.queue_wait),
            times(it.inter_arrival_samples, it.inter_arrival_total_us / 1e3, NAN,
                  it.inter_arrival_max_us / 1e3, it.inter_arrival),
            it.bytes};
}

inline KernelAggregate from_c(const lateframe_kernel_aggregate_t &it) {
    KernelAggregate out;
    out.backend = it.backend;
    out.phase = it.phase;
    out.kernel_name = it.kernel_name;
    out.stage_name = it.stage_name;
    out.physical_input_index = it.physical_input_index;
    out.output_slot = it.output_slot;
    out.count = it.time.count;
    out.total_ms = ms(it.time.total_ns);
    out.min_ms = ms(it.time.min_ns);
    out.max_ms = ms(it.time.max_ns);
    out.bytes = it.bytes;
    out.time = percentiles(it.time);
    return out;
}

inline lateframe_kernel_aggregate_t to_c(const KernelAggregate &it) {
    return {it.backend.c_str(),
            it.phase.c_str(),
            it.kernel_name.c_str(),
            it.stage_name.c_str(),
            it.physical_input_index,
            it.output_slot,
            times(it.count, it.total_ms, it.min_ms, it.max_ms, it.time),
            it.bytes};
}

inline MemcpySite from_c(const lateframe_memcpy_site_t &it) {
    MemcpySite out;
    out.site_name = it.site_name;
    out.calls = it.time.count;
    out.total_ns = it.time.total_ns;
    out.total_bytes = it.total_bytes;
    out.max_ns = it.time.count > 0 ? it.time.max_ns : 0;
    out.time = percentiles(it.time);
    return out;
}

inline lateframe_memcpy_site_t to_c(const MemcpySite &it) {
    return {it.site_name.c_str(), times(it.calls, it.total_ms(), NAN, ms(it.max_ns), it.time),
            it.total_bytes};
}

template <typename Row>
auto from_c(const Row *rows, std::size_t count) -> std::vector<decltype(from_c(*rows))> {
    std::vector<decltype(from_c(*rows))> out;
    out.reserve(count);
    for (std::size_t index = 0; index < count; index++) {
        out.push_back(from_c(rows[index]));
    }
    return out;
}

template <typename Row>
auto to_c(const std::vector<Row> &rows) -> std::vector<decltype(to_c(rows[0]))> {
    std::vector<decltype(to_c(rows[0]))> out;
    out.reserve(rows.size());
    for (const Row &row : rows) {
        out.push_back(to_c(row));
    }
    return out;
}

inline Report from_c(const lateframe_report_t &it) {
    Report out;
    out.end_to_end = from_c(it.end_to_end);
    out.input_stream.push_count = out.end_to_end.inputs_pushed;
    out.input_stream.push_failures = it.end_to_end.inputs_dropped;
    out.input_stream.pull_count = it.end_to_end.outputs_pulled;
    out.input_stream.dropped_frames = it.end_to_end.inputs_dropped + it.end_to_end.outputs_dropped;
    out.input_stream.avg_push_us = us(it.push_wait.mean_ns);
    out.input_stream.avg_pull_wait_us = us(it.pull_wait.mean_ns);
    out.input_stream.push_wait = percentiles(it.push_wait);
    out.input_stream.pull_wait = percentiles(it.pull_wait);
    out.diag.stages = from_c(it.stages, it.stage_count);
    out.kernel_invocations = from_c(it.kernel_invocations, it.kernel_invocation_count);
    out.kernel_aggregates = from_c(it.kernel_aggregates, it.kernel_aggregate_count);
    out.memcpy_sites = from_c(it.memcpy_sites, it.memcpy_site_count);
    out.profiler_emits = it.profiler_emits;
    out.profiler_dropped = it.profiler_dropped;
    out.frames_total = it.frames_total;
    out.warmup_frames = it.warmup_frames;
    out.backward_invocations = it.backward_invocations;
    out.runs = from_c(it.runs, it.run_count);
    return out;
}

// Has the library write the report, which its owner may have changed or made up.
inline std::string render(const Report &it, char *(*write)(const lateframe_report_t *)) {
    const auto runs = to_c(it.runs);
    const auto stages = to_c(it.diag.stages);
    const auto invocations = to_c(it.kernel_invocations);
    const auto aggregates = to_c(it.kernel_aggregates);
    const auto sites = to_c(it.memcpy_sites);
    const auto waits = [](std::uint64_t count, double mean_us, const Percentiles &at) {
        return times(count, mean_us / 1e3 * static_cast<double>(count), NAN, NAN, at);
    };
    const InputStreamStats &stream = it.input_stream;
    const lateframe_report_t plain = {
        sizeof(lateframe_report_t),
        to_c(it.end_to_end),
        runs.data(),
        runs.size(),
        waits(stream.push_count, stream.avg_push_us, stream.push_wait),
        waits(stream.pull_count, stream.avg_pull_wait_us, stream.pull_wait),
        stages.data(),
        stages.size(),
        invocations.data(),
        invocations.size(),
        aggregates.data(),
        aggregates.size(),
        sites.data(),
        sites.size(),
        it.profiler_emits,
        it.profiler_dropped,
        it.backward_invocations,
        it.frames_total,
        it.warmup_frames,
        it.model_path.c_str(),
        it.description.c_str()};
    const Owned<char> text(write(&plain));
    return text ? text.get() : "";
}

} // namespace detail
} // namespace lateframe

#endif
