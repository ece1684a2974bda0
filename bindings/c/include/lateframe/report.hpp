// What LatencyProfiler::finalize gives. Include lateframe.hpp, and not this.
//
// A time that nothing was measured for is NaN. docs/latency-profiler.md says what each field means.
#ifndef LATEFRAME_REPORT_HPP
#define LATEFRAME_REPORT_HPP

#include <cmath>
#include <vector>

#include "frames.hpp"

namespace lateframe {

namespace detail {
inline double mean(double total, std::uint64_t count) {
    return count > 0 ? total / static_cast<double>(count) : NAN;
}
} // namespace detail

struct Percentiles {
    double p50_ms = NAN, p90_ms = NAN, p99_ms = NAN, p999_ms = NAN;
};

struct RunStats {
    std::uint64_t inputs_enqueued = 0, inputs_dropped = 0, inputs_pushed = 0;
    std::uint64_t outputs_ready = 0, outputs_pulled = 0, outputs_dropped = 0;
    double avg_latency_ms = NAN, min_latency_ms = NAN, max_latency_ms = NAN;
    Percentiles latency{};
    std::uint64_t unfinished = 0, unmeasured = 0;
    std::int64_t late = -1; // -1 where no run has a deadline.
    std::string run{};      // Empty for all runs together.
};

struct InputStreamStats {
    std::uint64_t push_count = 0, push_failures = 0, pull_count = 0, dropped_frames = 0;
    double avg_push_us = NAN, avg_pull_wait_us = NAN;
    Percentiles push_wait{}, pull_wait{};
};

struct StageStats {
    std::string stage_name;
    std::uint64_t samples = 0;
    double total_us = 0, max_us = NAN;
    std::uint64_t queue_wait_samples = 0;
    double queue_wait_total_us = 0, queue_wait_max_us = NAN;
    std::uint64_t inter_arrival_samples = 0;
    double inter_arrival_total_us = 0, inter_arrival_max_us = NAN;
    std::uint64_t bytes = 0;
    Percentiles time{}, queue_wait{}, inter_arrival{};
};

struct Diagnostics {
    std::vector<StageStats> stages;
};

struct KernelAggregate {
    std::string backend, phase, kernel_name, stage_name;
    std::int32_t physical_input_index = -1, output_slot = -1;
    std::uint64_t count = 0;
    double total_ms = 0, min_ms = NAN, max_ms = NAN;
    std::uint64_t bytes = 0;
    Percentiles time{};

    double avg_ms() const noexcept { return detail::mean(total_ms, count); }
};

struct MemcpySite {
    std::string site_name;
    std::uint64_t calls = 0, total_ns = 0, total_bytes = 0, max_ns = 0;
    Percentiles time{};

    double total_ms() const noexcept { return static_cast<double>(total_ns) / 1e6; }
    double avg_ms() const noexcept { return detail::mean(total_ms(), calls); }
};

// Invocations and their aggregates are those since the last report. All else is since the warm-up.
struct Report {
    RunStats end_to_end;
    InputStreamStats input_stream;
    Diagnostics diag;
    std::vector<KernelInvocation> kernel_invocations;
    std::vector<KernelAggregate> kernel_aggregates;
    std::vector<MemcpySite> memcpy_sites;
    std::uint64_t profiler_emits = 0, profiler_dropped = 0;
    std::string model_path, description; // Yours to set. to_text shows them.
    std::uint64_t frames_total = 0, warmup_frames = 0;
    std::uint64_t backward_invocations = 0;
    std::vector<RunStats> runs{};
};

} // namespace lateframe

#endif
