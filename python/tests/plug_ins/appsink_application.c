// A camera, an application that takes 300 ms over frame 20, and what follows its appsrc.
// Usage: pull|callback same|copy|new|untimed|none ELEMENTS
#include <gst/gst.h>
#include <string.h>

// These few spare the tests the headers of gst-plugins-base.
GstSample *gst_app_sink_pull_sample(GstElement *sink);
GstFlowReturn gst_app_src_push_buffer(GstElement *source, GstBuffer *buffer);
GstFlowReturn gst_app_src_end_of_stream(GstElement *source);

#define CAPS "video/x-raw,width=64,height=48,format=I420,framerate=25/1"

static const char *output;
static GstElement *source;

static GstBuffer *result_of(GstBuffer *input) {
    if (strcmp(output, "same") == 0) {
        return gst_buffer_ref(input);
    }
    if (strcmp(output, "copy") == 0) {
        return gst_buffer_copy_deep(input);
    }
    GstBuffer *result = gst_buffer_new_allocate(NULL, gst_buffer_get_size(input), NULL);
    if (strcmp(output, "new") == 0) {
        GST_BUFFER_PTS(result) = GST_BUFFER_PTS(input);
    }
    return result;
}

static GstFlowReturn serve(GstElement *sink) {
    static int number;
    GstSample *sample = gst_app_sink_pull_sample(sink);
    if (!sample) {
        return GST_FLOW_EOS;
    }
    g_usleep(number++ == 20 ? 300000 : 1000);
    if (source) {
        gst_app_src_push_buffer(source, result_of(gst_sample_get_buffer(sample)));
    }
    // A sample of its own, made just before it releases the sink's, looks like the sink's copy.
    GstSample *own = gst_sample_new(NULL, NULL, NULL, NULL);
    gst_sample_unref(sample);
    gst_sample_unref(own);
    return GST_FLOW_OK;
}

static void finish(void) {
    if (source) {
        gst_app_src_end_of_stream(source);
    }
}

static gpointer pull(gpointer sink) {
    while (serve(sink) == GST_FLOW_OK) {
    }
    finish();
    return NULL;
}

int main(int count, char **arguments) {
    gst_init(&count, &arguments);
    output = arguments[2];
    const char *back =
        strcmp(output, "none") == 0 ? "" : "appsrc name=in is-live=true format=time caps=" CAPS;
    char *text = g_strjoin(" ", "videotestsrc name=camera is-live=true num-buffers=30 ! " CAPS,
                           "! appsink name=out sync=false", back, arguments[3], NULL);
    GstElement *pipeline = gst_parse_launch(text, NULL);
    GstElement *sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
    source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    gboolean pulls = strcmp(arguments[1], "pull") == 0;
    if (!pulls) {
        g_object_set(sink, "emit-signals", TRUE, NULL);
        g_signal_connect(sink, "new-sample", G_CALLBACK(serve), NULL);
        g_signal_connect(sink, "eos", finish, NULL);
    }
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    if (pulls) {
        g_thread_join(g_thread_new("worker", pull, sink));
    }
    gst_bus_timed_pop_filtered(gst_element_get_bus(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return 0;
}
