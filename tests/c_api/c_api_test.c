// The C API as a C program sees it. Every product is of small integers, and so exact.
#include "tilework/tilework.h"

#include <pthread.h>

#include "expect.h"

static const tilework_dtype f32 = {TILEWORK_FLOAT, 32, 1};
static const tilework_dtype i64 = {TILEWORK_INT, 64, 1};
static const int64_t twos[] = {2, 2, 2};

/// Dense, in host memory, with two elements along each axis.
static tilework_tensor tensor(void* data, int32_t ndim) {
    return (tilework_tensor){data, {TILEWORK_CPU, 0}, ndim, f32, twos, NULL, 0};
}

static tilework_gemm_options defaults(void) {
    tilework_gemm_options options;
    memset(&options, 0xff, sizeof options);
    EXPECT_OK(tilework_gemm_options_init(&options, sizeof options));
    return options;
}

// The product of the first matrices of a and b is 19 22 / 43 50.
static float a_values[] = {1, 2, 3, 4};
static float b_values[] = {5, 6, 7, 8, 1, 0, 0, -1};
static float result[4];
static tilework_tensor a;
static tilework_tensor b;
static tilework_tensor d;

static void strides_and_offsets_are_followed(void) {
    EXPECT_OK(tilework_gemm(&a, &b, &d, NULL));
    EXPECT_FLOATS(result, 19, 22, 43, 50);
    a.strides = (const int64_t[]){1, 2};
    b.byte_offset = 4 * sizeof(float);
    EXPECT_OK(tilework_gemm(&a, &b, &d, NULL));
    EXPECT_FLOATS(result, 1, -3, 2, -4);
}

static void the_shorthands_and_scales_reach_the_result(void) {
    const tilework_tensor bias = tensor((float[]){-1000, 1}, 1);
    const tilework_tensor of_rows = tensor((float[]){1, 10}, 1);
    tilework_gemm_options options = defaults();
    options.alpha = 2;
    options.beta = 4;
    options.c = &a;
    options.bias = &bias;
    options.activation = "relu";
    options.scale_a.tensor = &of_rows;
    options.scale_b.number = 3;
    options.scale_d.number = 0.5;
    options.precision = "tf32";
    options.device = "cpu";
    EXPECT_OK(tilework_gemm(&a, &b, &d, &options));
    EXPECT_FLOATS(result, 0, 70.5F, 796, 1508.5F);
}

static void an_epilogue_names_tensors_and_numbers(void) {
    tilework_operand operands[] = {{"r", &a, 0}, {"s", NULL, 10}};
    tilework_gemm_options options = defaults();
    options.operands = operands;
    options.operand_count = 2;
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, &options), "epilogue is null");
    options.epilogue = "acc * s - r";
    EXPECT_OK(tilework_gemm(&a, &b, &d, &options));
    EXPECT_FLOATS(result, 189, 218, 427, 496);
    operands[1].name = "r";
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, &options), "'r' twice");
    operands[1].name = NULL;
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, &options), "name is a null pointer");
}

static void a_gated_product_fills_every_further_output(void) {
    float further[8] = {0};
    const tilework_tensor preactivation = tensor(further, 2);
    const tilework_tensor amax = tensor(further + 4, 0);
    const tilework_tensor row_sums = tensor(further + 5, 1);
    tilework_tensor column_sums = tensor(further + 7, 1);
    tilework_gemm_options options = defaults();
    options.gated = 1;
    options.preactivation = &preactivation;
    options.amax = &amax;
    options.row_sums = &row_sums;
    options.column_sums = &column_sums;
    int64_t shape[TILEWORK_MAX_RANK];
    EXPECT_OK(tilework_gemm_output(&a, &b, NULL, &options, &d.ndim, shape, &d.dtype));
    d.shape = shape;
    column_sums.shape = shape + 1;
    EXPECT_OK(tilework_gemm(&a, &b, &d, &options));
    EXPECT_FLOATS(result, 418, 2150);
    EXPECT_FLOATS(further, 19, 22, 43, 50, 2150, 418, 2150, 2568);
}

static void integers_give_i32(void) {
    int32_t sum = 0;
    a = tensor((uint8_t[]){255, 255}, 1);
    b = tensor((int8_t[]){127, -1}, 1);
    a.dtype = (tilework_dtype){TILEWORK_UINT, 8, 1};
    b.dtype = (tilework_dtype){TILEWORK_INT, 8, 1};
    d.data = &sum;
    EXPECT_OK(tilework_gemm_output(&a, &b, NULL, NULL, &d.ndim, NULL, &d.dtype));
    EXPECT_OK(tilework_gemm(&a, &b, &d, NULL));
    EXPECT(sum == 255 * 126);
}

static void groups_read_their_offsets_at_each_run(void) {
    int32_t ends[] = {1, 2};
    tilework_tensor offsets = tensor(ends, 1);
    offsets.dtype.code = TILEWORK_INT;
    b.ndim = 3;
    EXPECT_OK(tilework_grouped_gemm(&a, &b, &offsets, &d, NULL));
    EXPECT_FLOATS(result, 19, 22, 3, -4);
    tilework_plan* plan;
    EXPECT_OK(tilework_plan_grouped_gemm(&a, &b, &offsets, &d, NULL, &plan));
    ends[0] = 3;
    EXPECT_INVALID(tilework_plan_run(plan), "offsets[0] is 3");
    ends[0] = 0;
    EXPECT_OK(tilework_grouped_gemm_with_plan(plan, &a, &b, &offsets, &d, NULL));
    EXPECT_FLOATS(result, 1, -2, 3, -4);
    tilework_plan_destroy(plan);
}

static void a_plan_runs_on_its_own_tensors_and_on_others(void) {
    tilework_gemm_options options = defaults();
    options.alpha = 2;
    tilework_plan* plan;
    EXPECT_OK(tilework_plan_gemm(&a, &b, &d, &options, &plan));
    EXPECT_OK(tilework_plan_prepare(plan));
    EXPECT_FLOATS(result, -1, -1, -1, -1);
    EXPECT_OK(tilework_plan_run(plan));
    EXPECT_FLOATS(result, 38, 44, 86, 100);
    options.alpha = 3;
    b.data = b_values + 4;
    EXPECT_OK(tilework_gemm_with_plan(plan, &a, &b, &d, &options));
    EXPECT_FLOATS(result, 3, -6, 9, -12);
    EXPECT_OK(tilework_plan_run_on(plan, NULL, NULL, 0));
    EXPECT_FLOATS(result, 38, 44, 86, 100);
    EXPECT_INVALID(tilework_gemm_with_plan(plan, &a, &b, &d, NULL), "plan this call anew");
    tilework_plan_destroy(plan);
}

static void every_applicable_rival_runs_by_name(void) {
    tilework_plan* plan;
    const tilework_rejected_kernel* rivals = NULL;
    size_t count = 0;
    EXPECT_OK(tilework_plan_gemm(&a, &b, &d, NULL, &plan));
    EXPECT_OK(tilework_plan_rejected(plan, &rivals, &count));
    EXPECT(count > 0 && rivals[0].applicable);
    for (size_t index = 0; index < count; ++index) {
        tilework_gemm_options options = defaults();
        options.kernel = rivals[index].kernel;
        tilework_plan* named = plan;
        const tilework_status status = tilework_plan_gemm(&a, &b, &d, &options, &named);
        if (rivals[index].applicable) {
            result[0] = -1;
            EXPECT(tilework_plan_run(named) == TILEWORK_OK && result[0] == 19);
            EXPECT(named != NULL && strcmp(tilework_plan_kernel(named), options.kernel) == 0);
        } else {
            EXPECT_REFUSED(status, TILEWORK_UNSUPPORTED, rivals[index].reason);
            EXPECT(named == NULL);
        }
        tilework_plan_destroy(named);
    }
    tilework_plan_destroy(plan);
}

static void a_plan_for_a_target_describes_itself(void) {
    a = tensor(NULL, 2);
    a.dtype = (tilework_dtype){TILEWORK_BFLOAT, 16, 1};
    // Rows of this length are not aligned, so they are repacked into the workspace.
    a.shape = (const int64_t[]){4097, 4097};
    tilework_gemm_options options = defaults();
    options.target = "sm_90a";
    tilework_plan* plan;
    EXPECT_OK(tilework_plan_gemm(&a, &a, &a, &options, &plan));
    EXPECT(strcmp(tilework_plan_target(plan), "sm_90a") == 0);
    EXPECT(strstr(tilework_plan_instruction(plan), "wgmma") != NULL);
    EXPECT(tilework_plan_workspace_bytes(plan) >= 2 * 4097 * 4097);
    const size_t notes = tilework_plan_note_count(plan);
    EXPECT(tilework_plan_note(plan, notes - 1) != NULL && tilework_plan_note(plan, notes) == NULL);
    EXPECT_INVALID(tilework_plan_run(plan), "only be compiled");
    tilework_plan_destroy(plan);
}

static void malformed_arguments_are_named_and_change_nothing(void) {
    EXPECT_INVALID(tilework_gemm(&a, NULL, &d, NULL), "b is a null pointer");
    EXPECT_INVALID(tilework_grouped_gemm(&a, &b, NULL, &d, NULL), "offsets is a null pointer");
    EXPECT_INVALID(tilework_plan_gemm(&a, &b, &d, NULL, NULL), "plan is a null pointer");
    EXPECT_INVALID(tilework_plan_run(NULL), "plan is a null pointer");
    EXPECT(tilework_plan_kernel(NULL) == NULL && tilework_plan_note(NULL, 0) == NULL);
    a.dtype.lanes = 2;
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, NULL), "a has a type of 2 lanes");
    a.dtype = f32;
    a.shape = (const int64_t[]){-2, 2};
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, NULL), "a: tensor: the shape -2×2");
    a.shape = NULL;
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, NULL), "the shape of a is a null pointer");
    a.ndim = -1;
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, NULL), "a has an ndim of -1");
    EXPECT_FLOATS(result, -1, -1, -1, -1);
}

static void options_may_be_larger_than_the_librarys_own(void) {
    struct {
        tilework_gemm_options known;
        size_t later;
    } grown = {.later = 1};
    EXPECT_INVALID(tilework_gemm(&a, &b, &d, &grown.known), "tilework_gemm_options_init");
    EXPECT_INVALID(tilework_gemm_options_init(&grown.known, sizeof(&grown)), "a size of");
    EXPECT_OK(tilework_gemm_options_init(&grown.known, sizeof grown));
    EXPECT_OK(tilework_gemm(&a, &b, &d, &grown.known));
    grown.later = 1;
    EXPECT_REFUSED(tilework_gemm(&a, &b, &d, &grown.known), TILEWORK_UNSUPPORTED, "sets a field past");
}

static void gemm_refuses_i64(void) {
    tilework_tensor wide = tensor((int64_t[]){1, 2, 3, 4}, 2);
    wide.dtype = i64;
    tilework_gemm_options options = defaults();
    EXPECT_REFUSED(tilework_gemm(&wide, &wide, &d, NULL), TILEWORK_UNSUPPORTED, "a is i64");
    EXPECT_REFUSED(tilework_gemm(&a, &b, &wide, NULL), TILEWORK_UNSUPPORTED, "the output is i64");
    options.bias = &wide;
    EXPECT_REFUSED(tilework_gemm(&a, &b, &d, &options), TILEWORK_UNSUPPORTED, "only for indices");
}

static int stop_if_asked(double done, void* asked) {
    (void)done;
    return *(int*)asked;
}

static void distances_take_a_metric_a_plan_and_a_callback(void) {
    tilework_distance_options options;
    EXPECT_OK(tilework_distance_options_init(&options, sizeof options));
    options.metric = "minkowski";
    options.p = 1;
    EXPECT_OK(tilework_pairwise_distance(&a, &b, &d, &options));
    EXPECT_FLOATS(result, 8, 12, 4, 8);

    int stop = 1;
    tilework_plan* plan = NULL;
    options.metric = "L2Expanded";
    options.progress = stop_if_asked;
    options.progress_context = &stop;
    EXPECT_OK(tilework_plan_pairwise_distance(&a, &b, &d, &options, &plan));
    EXPECT_REFUSED(tilework_plan_run(plan), TILEWORK_FAILED, "progress callback");
    stop = 0;
    EXPECT_OK(tilework_plan_run(plan));
    EXPECT_FLOATS(result, 32, 72, 8, 32);
    b.byte_offset = 4 * sizeof(float);
    EXPECT_OK(tilework_pairwise_distance_with_plan(plan, &a, &b, &d, &options));
    EXPECT_FLOATS(result, 4, 10, 20, 34);
    options.metric = "cosine";
    EXPECT_INVALID(tilework_pairwise_distance_with_plan(plan, &a, &b, &d, &options), "such as the metric");
    tilework_plan_destroy(plan);
    options.size = 8;
    EXPECT_INVALID(tilework_pairwise_distance(&a, &b, &d, &options), "tilework_distance_options_init");
}

static void a_search_takes_a_filter_and_a_plan(void) {
    int64_t found[4];
    tilework_tensor indices = tensor(found, 2);
    indices.dtype = i64;
    EXPECT_OK(tilework_knn(&a, &a, &d, &indices, NULL));
    EXPECT(found[0] == 0 && found[1] == 1 && found[2] == 1 && found[3] == 0);

    uint32_t words[] = {2, 0};
    tilework_tensor filter = tensor(words, 1);
    filter.dtype = (tilework_dtype){TILEWORK_UINT, 32, 1};
    tilework_distance_options options;
    EXPECT_OK(tilework_distance_options_init(&options, sizeof options));
    options.filter = &filter;
    EXPECT_INVALID(tilework_knn(&a, &b, &d, &indices, &options), "filter_kind is a null pointer");
    options.filter_kind = "bits";
    EXPECT_INVALID(tilework_knn(&a, &b, &d, &indices, &options), "bitset, bitmap or mask");
    options.filter_kind = "bitset";
    tilework_plan* plan = NULL;
    EXPECT_OK(tilework_plan_knn(&a, &b, &d, &indices, &options, &plan));
    EXPECT_OK(tilework_knn_with_plan(plan, &a, &b, &d, &indices, &options));
    EXPECT(found[0] == 1 && found[1] == -1 && found[2] == 1 && found[3] == -1);
    tilework_plan_destroy(plan);
}

static void* fail_on_another_thread(void* unused) {
    EXPECT(strcmp(tilework_last_error(), "") == 0);
    EXPECT_INVALID(tilework_gemm(&a, &b, NULL, NULL), "d is a null pointer");
    return unused;
}

static void each_thread_has_its_own_error(void) {
    EXPECT_INVALID(tilework_gemm(NULL, &b, &d, NULL), "a is a null pointer");
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, fail_on_another_thread, NULL) == 0 &&
           pthread_join(thread, NULL) == 0);
    EXPECT(strcmp(tilework_last_error(), "a is a null pointer") == 0);
}

static void the_cpu_is_the_last_device(void) {
    tilework_device_info devices[64];
    size_t count = 0;
    EXPECT(tilework_devices(NULL, 0, &count) == TILEWORK_OK && count > 0);
    EXPECT_OK(tilework_devices(devices, 64, &count));
    const tilework_device_info* cpu = &devices[count - 1];
    EXPECT(strcmp(cpu->name, "cpu") == 0 && cpu->device.device_type == TILEWORK_CPU && cpu->processors > 0);
    EXPECT_OK(tilework_synchronize(cpu->device, NULL));
    EXPECT(strcmp(tilework_version(), EXPECTED_VERSION) == 0);
}

int main(void) {
    void (*const tests[])(void) = {
        strides_and_offsets_are_followed,
        the_shorthands_and_scales_reach_the_result,
        an_epilogue_names_tensors_and_numbers,
        a_gated_product_fills_every_further_output,
        integers_give_i32,
        groups_read_their_offsets_at_each_run,
        a_plan_runs_on_its_own_tensors_and_on_others,
        every_applicable_rival_runs_by_name,
        a_plan_for_a_target_describes_itself,
        malformed_arguments_are_named_and_change_nothing,
        options_may_be_larger_than_the_librarys_own,
        gemm_refuses_i64,
        distances_take_a_metric_a_plan_and_a_callback,
        a_search_takes_a_filter_and_a_plan,
        each_thread_has_its_own_error,
        the_cpu_is_the_last_device,
    };
    for (size_t index = 0; index < sizeof tests / sizeof *tests; ++index) {
        a = tensor(a_values, 2);
        b = tensor(b_values, 2);
        d = tensor(memcpy(result, (float[]){-1, -1, -1, -1}, sizeof result), 2);
        tests[index]();
    }
    return failures > 0;
}
