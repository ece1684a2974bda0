// The requests of native_serving.c, through lateframe.hpp.
#include <lateframe.hpp>

int main() {
    using std::chrono::milliseconds;
    lateframe::Run chat("chat");
    chat.set_milestone_deadlines("token", milliseconds(500), milliseconds(20000));
    {
        const lateframe::ScopedFrame slow(chat.begin_frame(lateframe_now_ns() - 900000000));
        slow->attribute("int", -3);
        slow->attribute("uint", UINT64_MAX);
        slow->attribute("double", 0.5F);
        slow->attribute("bool", true);
        slow->attribute("string", "edge");
        slow->milestone("token");
        slow->milestone(std::string("token"));
    }
    const lateframe::Frame hurried = chat.begin_frame(lateframe_now_ns() - 1000000);
    hurried.set_deadline(std::chrono::microseconds(1));
    hurried.finish();
    lateframe::ScopedFrame(lateframe::Run("patient", milliseconds(20000))).cancel();
}
