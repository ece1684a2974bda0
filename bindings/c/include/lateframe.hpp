// lateframe for C++11 and later. docs/cpp.md is its manual.
//
//     lateframe::Run camera("camera", std::chrono::milliseconds(33));
//     lateframe::LatencyProfiler profiler;
//     profiler.attach(camera);
//     {
//         lateframe::ScopedFrame frame(camera);
//         LATEFRAME_SCOPED_STAGE("preprocess", frame);
//         LATEFRAME_SCOPED_SPAN("resize");
//     }
//     std::cout << lateframe::LatencyProfiler::to_text(profiler.finalize());
//
// It throws nothing of its own, and compiles with -fno-exceptions.
#ifndef LATEFRAME_HPP
#define LATEFRAME_HPP

#include "lateframe/frames.hpp"
#include "lateframe/profiler.hpp"
#include "lateframe/spans.hpp"

#endif
