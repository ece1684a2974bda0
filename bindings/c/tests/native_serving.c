/* Three requests: one whose first token is late, one past its own deadline, and one given up. */
#include <lateframe.h>

enum { MS = 1000000 };

int main(void) {
    lateframe_run_t *chat = lateframe_new_run("chat", 0);
    lateframe_set_milestone_deadlines(chat, "token", (uint64_t)500 * MS, (uint64_t)20000 * MS);

    const lateframe_frame_t slow =
        lateframe_begin_frame_at(chat, lateframe_now_ns() - ((uint64_t)900 * MS));
    lateframe_attribute_int(slow, "int", -3);
    lateframe_attribute_uint(slow, "uint", UINT64_MAX);
    lateframe_attribute_double(slow, "double", 0.5);
    lateframe_attribute_bool(slow, "bool", true);
    lateframe_attribute_string(slow, "string", "edge");
    LATEFRAME_MILESTONE("token", slow);
    lateframe_milestone_text(slow, "token");
    lateframe_finish_frame(slow);

    const lateframe_frame_t hurried = lateframe_begin_frame_at(chat, lateframe_now_ns() - MS);
    lateframe_set_deadline(hurried, 1000);
    lateframe_finish_frame(hurried);
    lateframe_free_run(chat);

    lateframe_run_t *patient = lateframe_new_run("patient", (uint64_t)20000 * MS);
    lateframe_cancel_frame(lateframe_begin_frame(patient));
    lateframe_free_run(patient);
    return 0;
}
