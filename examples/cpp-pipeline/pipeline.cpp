// A camera thread and a worker that finds edges, profiled from inside the process.
//
// The worker stands in for an accelerator's driver: it times each kernel and reports it afterwards.
// One frame in 40 is noisy, and takes more passes of the blur.
#include <lateframe.hpp>

#include <condition_variable>
#include <deque>
#include <fstream>
#include <iostream>
#include <mutex>
#include <numeric>
#include <thread>

namespace {

constexpr std::size_t WIDTH = 640;
constexpr std::size_t HEIGHT = 480;
constexpr std::uint64_t FRAMES = 120;
constexpr std::chrono::milliseconds PERIOD(10);

using Image = std::vector<std::uint8_t>;

struct Job {
    lateframe::Frame frame;
    Image image;
};

class Queue {
  public:
    void push(Job job) {
        const std::lock_guard<std::mutex> lock(mutex_);
        jobs_.push_back(std::move(job));
        filled_.notify_one();
    }

    Job pop() {
        std::unique_lock<std::mutex> lock(mutex_);
        filled_.wait(lock, [this] { return !jobs_.empty(); });
        Job job = std::move(jobs_.front());
        jobs_.pop_front();
        return job;
    }

  private:
    std::mutex mutex_;
    std::condition_variable filled_;
    std::deque<Job> jobs_;
};

void capture(const lateframe::Run &camera, Queue &queue) {
    lateframe_set_thread_name("camera");
    auto next = std::chrono::steady_clock::now();
    for (std::uint64_t count = 0; count < FRAMES; count++) {
        std::this_thread::sleep_until(next += PERIOD);
        Job job{camera.begin_frame(), Image(WIDTH * HEIGHT)};
        {
            LATEFRAME_SCOPED_STAGE("capture", job.frame);
            std::iota(job.image.begin(), job.image.end(), static_cast<std::uint8_t>(count));
        }
        job.frame.ready_for("detect", "image queue");
        queue.push(std::move(job));
    }
}

// Applies 3 × 3 weights `passes` times, as one kernel invocation.
void convolve(const lateframe::Run &camera, const char *name, const int (&weights)[9], int divisor,
              int passes, Image &image) {
    lateframe::KernelInvocation kernel;
    kernel.backend = "filter";
    kernel.kernel_name = name;
    kernel.bytes = static_cast<std::uint32_t>(image.size());
    kernel.start_ns = lateframe::now_ns();
    for (int pass = 0; pass < passes; pass++) {
        const Image before = image;
        for (std::size_t corner = 0; corner + (2 * WIDTH) + 2 < image.size(); corner++) {
            int sum = 0;
            for (std::size_t tap = 0; tap < 9; tap++) {
                sum += weights[tap] * before[corner + (tap / 3 * WIDTH) + (tap % 3)];
            }
            image[corner + WIDTH + 1] = static_cast<std::uint8_t>(std::abs(sum) / divisor);
        }
    }
    kernel.end_ns = lateframe::now_ns();
    camera.record(kernel);
}

std::ptrdiff_t detect(const lateframe::Run &camera, Job job) {
    const lateframe::ScopedFrame frame(job.frame);
    {
        LATEFRAME_SCOPED_STAGE("detect", frame);
        const int passes = frame.id() % 40 == 25 ? 12 : 1;
        convolve(camera, "blur", {1, 2, 1, 2, 4, 2, 1, 2, 1}, 16, passes, job.image);
        convolve(camera, "sobel", {-1, 0, 1, -2, 0, 2, -1, 0, 1}, 4, 1, job.image);
    }
    LATEFRAME_SCOPED_STAGE("count", frame);
    return std::count_if(job.image.begin(), job.image.end(), [](int pixel) { return pixel > 32; });
}

} // namespace

int main() {
    lateframe::Run camera("camera", PERIOD);
    lateframe::LatencyProfiler::Options options;
    options.warmup_frames = 5;
    lateframe::LatencyProfiler profiler(options);
    profiler.attach(camera);

    Queue queue;
    std::thread source([&] { capture(camera, queue); });
    std::ptrdiff_t edges = 0;
    for (std::uint64_t count = 0; count < FRAMES; count++) {
        edges += detect(camera, queue.pop());
    }
    source.join();

    lateframe::Report report = profiler.finalize();
    report.description = std::to_string(edges) + " pixels lay on edges.";
    std::cout << lateframe::LatencyProfiler::to_text(report);
    std::ofstream("kernels.json") << lateframe::LatencyProfiler::to_chrome_trace(report);
}
