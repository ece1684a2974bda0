// lateframe's LatencyProfiler under the names that SiMa.ai's Neat gives it.
// docs/latency-profiler.md lists the differences.
#ifndef LATEFRAME_NEAT_LATENCY_PROFILER_H
#define LATEFRAME_NEAT_LATENCY_PROFILER_H

#include "lateframe.hpp"

namespace simaai {
namespace neat {

using Run = lateframe::Run;
using Session = lateframe::Session;
using LatencyProfiler = lateframe::LatencyProfiler;
using LatencyProfilerOptions = lateframe::LatencyProfilerOptions;
using ProfilerReport = lateframe::Report;
using ProfilerKernelInvocation = lateframe::KernelInvocation;
using ProfilerKernelAggregate = lateframe::KernelAggregate;
using ProfilerMemcpySite = lateframe::MemcpySite;
using RunStats = lateframe::RunStats;
using InputStreamStats = lateframe::InputStreamStats;
using RunDiagSnapshot = lateframe::Diagnostics;
using RunStageStats = lateframe::StageStats;

} // namespace neat
} // namespace simaai

#endif
