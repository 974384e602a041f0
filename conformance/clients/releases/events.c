// Reusable and shared events through the C ABI of oneAPI 2026.2. The argument names the case.
// Work is host tasks, since those can be held back and can tell in which order they have run.

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <ur_api.h>

#define EXPECT(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            _exit(1); \
        } \
    } while (0)
#define OK(call) EXPECT((call) == UR_RESULT_SUCCESS)
#define FAILS(call, code) EXPECT((call) == UR_RESULT_ERROR_##code)

enum { A_WHILE = 30000, HANDLE = 24 };

static ur_adapter_handle_t adapter;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t first, second;
static atomic_int is_open, count;

static void start(void) {
    ur_adapter_handle_t adapters[2];
    uint32_t adapter_count, found = 0;
    OK(urLoaderInit(0, NULL));
    OK(urAdapterGet(2, adapters, &adapter_count));
    for (uint32_t index = 0; index < adapter_count && !found; index++) {
        ur_platform_handle_t platform;
        OK(urPlatformGet(adapter = adapters[index], 1, &platform, NULL));
        OK(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 1, &device, &found));
    }
    const ur_queue_properties_t any_order = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL,
                                             UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE};
    OK(urContextCreate(1, &device, NULL, &context));
    OK(urQueueCreate(context, device, &any_order, &first));
    OK(urQueueCreate(context, device, NULL, &second));
}

static ur_event_handle_t create(ur_exp_event_flags_t flags) {
    ur_event_handle_t event;
    const ur_exp_event_desc_t desc = {UR_STRUCTURE_TYPE_EXP_EVENT_DESC, NULL, flags};
    OK(urEventCreateExp(context, device, &desc, &event));
    return event;
}

static void signal_on(ur_queue_handle_t queue, ur_event_handle_t event) {
    ur_event_handle_t place = event;
    OK(urEnqueueEventsWaitWithBarrierExt(queue, NULL, 0, NULL, &place));
    EXPECT(place == event);
}

static bool is_complete(ur_event_handle_t event) {
    ur_event_status_t status;
    OK(urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status == UR_EVENT_STATUS_COMPLETE;
}

static void hold(void *unused) {
    while (!is_open) usleep(100);
    is_open = false;
}

static void append_digit(void *digit) { count = 10 * count + (int)(size_t)digit; }

static void task(ur_queue_handle_t queue, void (*run)(void *), size_t data, ur_event_handle_t after) {
    OK(urEnqueueHostTaskExp(queue, run, (void *)data, NULL, !!after, after ? &after : NULL, NULL));
}

// Each round holds `first` back. The signal must wait for that, and `second` for the signal.
static void rounds(ur_event_handle_t signalled, ur_event_handle_t awaited) {
    EXPECT(is_complete(awaited));
    OK(urEventWait(1, &awaited));
    for (int round = 0; round < 3; round++) {
        count = 0;
        task(first, hold, 0, NULL);
        signal_on(first, signalled);
        task(second, append_digit, 7, awaited);
        OK(urQueueFlush(second));
        usleep(A_WHILE);
        EXPECT(count == 0 && !is_complete(awaited));
        is_open = true;
        OK(urQueueFinish(first));
        EXPECT(is_complete(awaited));
        OK(urQueueFinish(second));
        EXPECT(count == 7);
    }
}

static void each_signal_holds_its_waiters_back(void) {
    ur_event_handle_t event = create(0);
    uint32_t references;
    rounds(event, event);
    OK(urEventGetInfo(event, UR_EVENT_INFO_REFERENCE_COUNT, sizeof references, &references, NULL));
    EXPECT(references == 1);
    OK(urEventRelease(event));
}

static void a_wait_keeps_the_signal_of_its_moment(void) {
    ur_queue_handle_t idle;
    OK(urQueueCreate(context, device, NULL, &idle));
    for (int flags = 0; flags <= UR_EXP_EVENT_FLAG_IPC_EXP; flags += UR_EXP_EVENT_FLAG_IPC_EXP) {
        ur_event_handle_t event = create(flags);
        count = 0;
        task(first, hold, 0, NULL);
        signal_on(first, event);
        task(second, append_digit, 7, event);
        signal_on(idle, event);
        OK(urEventWait(1, &event));
        OK(urEventRelease(event));
        usleep(A_WHILE);
        EXPECT(count == 0);
        is_open = true;
        OK(urQueueFinish(second));
        EXPECT(count == 7);
    }
}

static void pause_a_while(void *unused) { usleep(A_WHILE); }

static void an_event_that_profiles_has_times_on_any_queue(void) {
    ur_event_handle_t timed = create(UR_EXP_EVENT_FLAG_ENABLE_PROFILING);
    uint64_t times[2];
    for (int round = 0; round < 2; round++) {
        task(second, pause_a_while, 0, NULL);
        signal_on(second, timed);
        OK(urEventWait(1, &timed));
        OK(urEventGetProfilingInfo(timed, UR_PROFILING_INFO_COMMAND_END, 8, &times[round], NULL));
    }
    EXPECT(times[1] >= times[0] + 900ull * A_WHILE);
}

static void note_handle(ur_event_handle_t event, ur_execution_info_t status, void *expected) {
    count = event == expected ? 1 : -1;
}

static void a_callback_gets_the_reusable_handle(void) {
    ur_event_handle_t event = create(0);
    signal_on(second, event);
    OK(urEventSetCallback(event, UR_EXECUTION_INFO_COMPLETE, note_handle, event));
    OK(urQueueFinish(second));
    while (!count) usleep(100);
    EXPECT(count == 1);
}

static void any_other_value_is_overwritten_with_a_new_event(void) {
    ur_event_handle_t reusable = create(0), plain, place = (void *)8;
    OK(urEnqueueEventsWaitWithBarrierExt(second, NULL, 0, NULL, &place));
    OK(urEventWait(1, &place));
    plain = place;
    OK(urEnqueueEventsWaitWithBarrierExt(second, NULL, 0, NULL, &place));
    EXPECT(place != plain && place != reusable);
}

static void a_captured_signal_forks_and_joins(void) {
    ur_event_handle_t event = create(0);
    ur_queue_handle_t fork;
    ur_exp_graph_handle_t graph;
    ur_exp_executable_graph_handle_t executable;
    OK(urQueueCreate(context, device, NULL, &fork));
    OK(urQueueBeginGraphCaptureExp(second));
    task(second, append_digit, 1, NULL);
    signal_on(second, event);
    task(fork, pause_a_while, 0, event);
    task(fork, append_digit, 2, NULL);
    signal_on(fork, event);
    task(second, append_digit, 3, event);
    OK(urQueueEndGraphCaptureExp(second, &graph));
    EXPECT(count == 0);
    OK(urGraphInstantiateGraphExp(graph, &executable));
    for (int run = 0; run < 2; run++) OK(urEnqueueGraphExp(second, executable, 0, NULL, NULL));
    OK(urQueueFinish(second));
    EXPECT(count == 123123);
}

static void export(ur_event_handle_t event, char *handle) {
    void *data;
    size_t size;
    OK(urIPCGetEventHandleExp(event, &data, &size));
    EXPECT(size == HANDLE);
    memcpy(handle, data, size);
    OK(urIPCPutEventHandleExp(context, data));
}

static ur_event_handle_t open_event(const char *handle) {
    ur_event_handle_t event;
    OK(urIPCOpenEventHandleExp(context, handle, HANDLE, &event));
    return event;
}

static void either_handle_of_a_shared_event_signals_the_other(void) {
    char handle[HANDLE];
    ur_event_handle_t made = create(UR_EXP_EVENT_FLAG_IPC_EXP);
    export(made, handle);
    ur_event_handle_t opened = open_event(handle);
    rounds(made, opened);
    rounds(opened, made);
}

static void more_signals_than_slots_all_run(void) {
    ur_event_handle_t event = create(UR_EXP_EVENT_FLAG_IPC_EXP);
    for (int signal = 0; signal < 1100; signal++) signal_on(second, event);
    OK(urEventWait(1, &event));
    EXPECT(is_complete(event));
}

static void mistakes_are_refused(void) {
    char handle[HANDLE];
    void *data;
    size_t size;
    ur_event_handle_t made = create(UR_EXP_EVENT_FLAG_IPC_EXP), other;
    ur_exp_event_desc_t both = {UR_STRUCTURE_TYPE_EXP_EVENT_DESC, NULL, 3};
    FAILS(urEventCreateExp(context, device, &both, &other), INVALID_VALUE);
    FAILS(urIPCGetEventHandleExp(create(0), &data, &size), INVALID_EVENT);
    signal_on(second, other = create(0));
    OK(urEventWait(1, &other));
    FAILS(urEventGetProfilingInfo(other, UR_PROFILING_INFO_COMMAND_END, 8, handle, NULL),
          PROFILING_INFO_NOT_AVAILABLE);
    export(made, handle);
    FAILS(urIPCPutEventHandleExp(context, handle), INVALID_VALUE);
    FAILS(urIPCOpenEventHandleExp(context, handle, HANDLE - 1, &other), INVALID_VALUE);
    for (int byte = 0; byte < HANDLE; byte++) {
        handle[byte] ^= 0x40;
        FAILS(urIPCOpenEventHandleExp(context, handle, HANDLE, &other), INVALID_VALUE);
        handle[byte] ^= 0x40;
    }
    other = open_event(handle);
    FAILS(urIPCGetEventHandleExp(other, &data, &size), INVALID_EVENT);
    OK(urEventRelease(other));

    ur_context_handle_t elsewhere;
    ur_queue_handle_t its_queue;
    OK(urContextCreate(1, &device, NULL, &elsewhere));
    OK(urQueueCreate(elsewhere, device, NULL, &its_queue));
    EXPECT(urEnqueueEventsWaitWithBarrierExt(its_queue, NULL, 0, NULL, &made) != UR_RESULT_SUCCESS);
}

static void the_memory_goes_with_the_last_handle(void) {
    char handle[HANDLE];
    ur_event_handle_t made = create(UR_EXP_EVENT_FLAG_IPC_EXP), opened;
    export(made, handle);
    opened = open_event(handle);
    OK(urEventRelease(made));
    OK(urEventRelease(open_event(handle)));
    OK(urEventRelease(opened));
    FAILS(urIPCOpenEventHandleExp(context, handle, HANDLE, &opened), INVALID_VALUE);
}

static int peer;
static pid_t child;

static void send_bytes(const void *bytes, ssize_t size) { EXPECT(write(peer, bytes, size) == size); }
static void receive(void *bytes, ssize_t size) { EXPECT(recv(peer, bytes, size, MSG_WAITALL) == size); }

// The child queues a signal behind a task that never ends.
static void a_wait_fails_when_the_signalling_process_dies(void) {
    char handle[HANDLE];
    if (!child) {
        ur_event_handle_t event = create(UR_EXP_EVENT_FLAG_IPC_EXP);
        task(second, hold, 0, NULL);
        signal_on(second, event);
        export(event, handle);
        send_bytes(handle, HANDLE);
        receive(handle, 1);
        usleep(A_WHILE);
        raise(SIGKILL);
    }
    receive(handle, HANDLE);
    ur_event_handle_t event = open_event(handle);
    const char *message;
    int32_t driver_code;
    EXPECT(!is_complete(event));
    // The question has queued nothing that would hold this up.
    OK(urDeviceWaitExp(device));
    task(second, append_digit, 7, event);
    send_bytes(handle, 1);
    FAILS(urEventWait(1, &event), INVALID_EVENT);
    urAdapterGetLastError(adapter, &message, &driver_code);
    EXPECT(strstr(message, "has ended before its signal"));
    OK(urQueueFinish(second));
    signal_on(second, event);
    OK(urEventWait(1, &event));
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} CASES[] = {
    CASE(each_signal_holds_its_waiters_back),
    CASE(a_wait_keeps_the_signal_of_its_moment),
    CASE(an_event_that_profiles_has_times_on_any_queue),
    CASE(a_callback_gets_the_reusable_handle),
    CASE(any_other_value_is_overwritten_with_a_new_event),
    CASE(a_captured_signal_forks_and_joins),
    CASE(either_handle_of_a_shared_event_signals_the_other),
    CASE(more_signals_than_slots_all_run),
    CASE(mistakes_are_refused),
    CASE(the_memory_goes_with_the_last_handle),
    CASE(a_wait_fails_when_the_signalling_process_dies),
};

int main(int argc, char **argv) {
    for (size_t index = 0; index < sizeof CASES / sizeof *CASES; index++) {
        if (strcmp(argv[1], CASES[index].name)) continue;
        if (CASES[index].run == a_wait_fails_when_the_signalling_process_dies) {
            int ends[2];
            EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
            peer = ends[!(child = fork())];
            close(ends[!!child]);
        }
        start();
        CASES[index].run();
        _exit(0);
    }
    return 2;
}
