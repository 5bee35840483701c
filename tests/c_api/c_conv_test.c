// Convolutions as a C program sees them, and as a library with its own table of kernels would use them.
#include <stdlib.h>

#include "expect.h"

static const tilework_dtype f32 = {TILEWORK_FLOAT, 32, 1};
static const tilework_dtype f16 = {TILEWORK_FLOAT, 16, 1};

/// Dense and in host memory, with one axis of pixels.
#define SIGNAL(data, ...)                                                                                    \
    ((tilework_tensor){data, {TILEWORK_CPU, 0}, 3, f32, (int64_t[]){__VA_ARGS__}, NULL, 0})

static tilework_conv_options defaults(void) {
    tilework_conv_options options;
    memset(&options, 0xff, sizeof options);
    EXPECT_OK(tilework_conv_options_init(&options, sizeof options));
    return options;
}

static float ramp[] = {1, 2, 3, 4, 5, 6};
static float digits[] = {1, 10};
static float result[8];

static void each_option_of_the_geometry_reaches_the_result(void) {
    const tilework_tensor x = SIGNAL(ramp, 1, 1, 6);
    const tilework_tensor w = SIGNAL(digits, 1, 1, 2);
    EXPECT_OK(tilework_conv(&x, &w, &SIGNAL(result, 1, 1, 5), NULL));
    EXPECT_FLOATS(result, 21, 32, 43, 54, 65);

    tilework_conv_options options = defaults();
    options.stride[0] = 2;
    options.dilation[0] = 3;
    options.padding[0] = 1;
    EXPECT_OK(tilework_conv(&x, &w, &SIGNAL(result, 1, 1, 3), &options));
    EXPECT_FLOATS(result, 30, 52, 4);
    options.padding_after[0] = 3;
    EXPECT_OK(tilework_conv(&x, &w, &SIGNAL(result, 1, 1, 4), &options));
    EXPECT_FLOATS(result, 30, 52, 4, 6);

    options = defaults();
    options.groups = 2;
    EXPECT_OK(
        tilework_conv(&SIGNAL(ramp, 1, 2, 3), &SIGNAL(digits, 2, 1, 1), &SIGNAL(result, 1, 2, 3), &options));
    EXPECT_FLOATS(result, 1, 2, 3, 40, 50, 60);

    options = defaults();
    options.transposed = 1;
    options.stride[0] = 3;
    options.output_padding[0] = 2;
    EXPECT_OK(tilework_conv(&SIGNAL(ramp, 1, 1, 2), &w, &SIGNAL(result, 1, 1, 7), &options));
    EXPECT_FLOATS(result, 1, 10, 0, 2, 20, 0, 0);
}

static void the_bias_and_the_epilogue_reach_the_result(void) {
    const tilework_tensor x = SIGNAL(ramp, 1, 1, 3);
    const tilework_tensor w = SIGNAL(digits, 1, 1, 2);
    const tilework_tensor y = SIGNAL(result, 1, 1, 2);
    tilework_tensor bias = SIGNAL((float[]){-30}, 1);
    bias.ndim = 1;
    tilework_conv_options options = defaults();
    options.bias = &bias;
    options.activation = "relu";
    options.precision = "tf32";
    EXPECT_OK(tilework_conv(&x, &w, &y, &options));
    EXPECT_FLOATS(result, 0, 2);
    options.activation = NULL;
    options.epilogue = "acc * s + old";
    options.operands = (tilework_operand[]){{"s", NULL, 3}, {"old", &y, 0}};
    options.operand_count = 2;
    EXPECT_OK(tilework_conv(&x, &w, &y, &options));
    EXPECT_FLOATS(result, -27, 8);
}

static void the_gradients_follow_the_forward_geometry(void) {
    const tilework_tensor dy = SIGNAL(ramp, 1, 1, 2);
    tilework_conv_options options = defaults();
    options.stride[0] = 3;
    EXPECT_OK(tilework_conv_backward_data(&dy, &SIGNAL(digits, 1, 1, 2), &SIGNAL(result, 1, 1, 6), &options));
    EXPECT_FLOATS(result, 1, 10, 0, 2, 20, 0);
    EXPECT_OK(tilework_conv_backward_weight(&dy, &SIGNAL(ramp, 1, 1, 6), &SIGNAL(result, 1, 1, 2), &options));
    EXPECT_FLOATS(result, 9, 12);
}

static void the_output_is_described_axis_by_axis(void) {
    const tilework_dtype i8 = {TILEWORK_INT, 8, 1};
    const tilework_tensor x = {NULL, {TILEWORK_CPU, 0}, 5, i8, (int64_t[]){2, 4, 10, 20, 30}, NULL, 0};
    const tilework_tensor w = {NULL, {TILEWORK_CPU, 0}, 5, i8, (int64_t[]){7, 4, 1, 3, 3}, NULL, 0};
    tilework_conv_options options = defaults();
    options.stride[0] = 5;
    options.padding[1] = 2;
    options.padding_after[2] = 1;
    int32_t ndim = 0;
    int64_t shape[TILEWORK_MAX_RANK];
    tilework_dtype dtype = f32;
    EXPECT_OK(tilework_conv_output(&x, &w, &options, &ndim, shape, &dtype));
    EXPECT(ndim == 5 && memcmp(shape, (int64_t[]){2, 7, 2, 22, 29}, 5 * sizeof *shape) == 0);
    EXPECT(dtype.code == TILEWORK_INT && dtype.bits == 32);
    EXPECT_OK(tilework_conv_output(&x, &w, NULL, NULL, NULL, NULL));
}

static void malformed_arguments_are_named_and_change_nothing(void) {
    const tilework_tensor x = SIGNAL(ramp, 1, 1, 3);
    tilework_tensor w = SIGNAL(digits, 1, 1, 2);
    const tilework_tensor y = SIGNAL(result, 1, 1, 2);
    result[0] = result[1] = -1;
    EXPECT_INVALID(tilework_conv(&x, &w, NULL, NULL), "y is a null pointer");
    EXPECT_INVALID(tilework_conv_backward_data(NULL, &w, &y, NULL), "dy is a null pointer");
    EXPECT_INVALID(tilework_conv_backward_weight(&x, &w, NULL, NULL), "dw is a null pointer");
    EXPECT_INVALID(tilework_conv_with_plan(NULL, &x, &w, &y, NULL), "plan is a null pointer");
    tilework_conv_options options = defaults();
    options.stride[2] = 2;
    EXPECT_INVALID(tilework_conv(&x, &w, &y, &options),
                   "stride[2] is 2, but the filter has taps along 1 axis");
    options = defaults();
    options.padding_after[0] = -2;
    EXPECT_INVALID(tilework_conv(&x, &w, &y, &options), "padding_after is -2");
    memset(&options, 0, sizeof options);
    EXPECT_INVALID(tilework_conv(&x, &w, &y, &options), "tilework_conv_options_init");
    options = defaults();
    w.ndim = 2;
    EXPECT_INVALID(tilework_conv(&x, &w, &y, &options), "one to three of taps");
    EXPECT_FLOATS(result, -1, -1);
}

/// A direction's functions, and which of x, w and y they take, in order.
typedef struct {
    tilework_status (*plan)(const tilework_tensor*, const tilework_tensor*, const tilework_tensor*,
                            const tilework_conv_options*, tilework_plan**);
    tilework_status (*run)(const tilework_plan*, const tilework_tensor*, const tilework_tensor*,
                           const tilework_tensor*, const tilework_conv_options*);
    int first, second, output;
} solver;

static const solver solvers[] = {
    {tilework_plan_conv, tilework_conv_with_plan, 0, 1, 2},
    {tilework_plan_conv_backward_data, tilework_conv_backward_data_with_plan, 2, 1, 0},
    {tilework_plan_conv_backward_weight, tilework_conv_backward_weight_with_plan, 2, 0, 1},
};

/// x, w and y of a 3×3 layer with a padding of 1, as NHWC and KRSC.
typedef struct {
    tilework_tensor tensors[3];
    int64_t shapes[3][4];
    int64_t strides[3][4];
    tilework_conv_options options;
} layer;

static void describe(layer* made, tilework_dtype dtype, int64_t images, int64_t channels, int64_t side) {
    for (int index = 0; index < 3; ++index) {
        const int64_t extent = index == 1 ? 3 : side;
        const int64_t shape[] = {index == 1 ? channels : images, channels, extent, extent};
        const int64_t strides[] = {extent * extent * channels, 1, extent * channels, channels};
        made->tensors[index] = (tilework_tensor){NULL,
                                                 {TILEWORK_CPU, 0},
                                                 4,
                                                 dtype,
                                                 memcpy(made->shapes[index], shape, sizeof shape),
                                                 memcpy(made->strides[index], strides, sizeof strides),
                                                 0};
    }
    made->options = defaults();
    made->options.padding[0] = made->options.padding[1] = 1;
}

/// Null if the name does not apply. Without a name, the default.
static tilework_plan* plan_by_name(const solver* direction, const layer* problem, const char* name) {
    const tilework_tensor* tensors = problem->tensors;
    tilework_conv_options options = problem->options;
    options.kernel = name;
    tilework_plan* plan = NULL;
    if (direction->plan(&tensors[direction->first], &tensors[direction->second], &tensors[direction->output],
                        &options, &plan) == TILEWORK_OK &&
        name != NULL && strcmp(tilework_plan_kernel(plan), name) != 0) {
        tilework_plan_destroy(plan);
        return NULL;
    }
    return plan;
}

static void a_solver_lists_the_kernels_of_an_absent_gpu(const solver* direction, const char* target,
                                                        const char* instruction) {
    layer problem;
    describe(&problem, f16, 32, 128, 28);
    problem.options.target = target;
    tilework_plan* usual = plan_by_name(direction, &problem, NULL);
    EXPECT(usual != NULL);
    if (usual == NULL) {
        return;
    }
    EXPECT(strcmp(tilework_plan_target(usual), target) == 0);
    EXPECT(strstr(tilework_plan_instruction(usual), instruction) != NULL);
    EXPECT(tilework_plan_run(usual) != TILEWORK_OK);

    tilework_plan* stored = plan_by_name(direction, &problem, tilework_plan_kernel(usual));
    EXPECT(stored != NULL && tilework_plan_workspace_bytes(stored) == tilework_plan_workspace_bytes(usual));
    tilework_plan_destroy(stored);

    const tilework_rejected_kernel* others = NULL;
    size_t count = 0;
    EXPECT(tilework_plan_rejected(usual, &others, &count) == TILEWORK_OK && count > 0 &&
           others[0].applicable);
    for (size_t index = 0; index < count; ++index) {
        tilework_plan* named = plan_by_name(direction, &problem, others[index].kernel);
        EXPECT((named != NULL) == others[index].applicable);
        EXPECT(named != NULL || strstr(tilework_last_error(), others[index].reason) != NULL);
        tilework_plan_destroy(named);
    }
    EXPECT(plan_by_name(direction, &problem, "a_name_of_another_library") == NULL);
    tilework_plan_destroy(usual);
}

enum { channels = 8, elements = channels * channels * 9 };

/// Runs on other buffers than the planned ones, and in the caller's workspace. x and y are as large as w.
static void run_on_ones(const solver* direction, layer problem, const tilework_plan* plan) {
    static float buffers[3][elements] __attribute__((aligned(16)));
    for (int index = 0; index < 3; ++index) {
        for (int element = 0; element < elements; ++element) {
            buffers[index][element] = 1;
        }
        problem.tensors[index].data = buffers[index];
    }
    problem.options.workspace_bytes = tilework_plan_workspace_bytes(plan);
    problem.options.workspace = malloc(problem.options.workspace_bytes);
    EXPECT_OK(tilework_plan_prepare(plan));
    EXPECT_OK(direction->run(plan, &problem.tensors[direction->first], &problem.tensors[direction->second],
                             &problem.tensors[direction->output], &problem.options));
    free(problem.options.workspace);

    // In every direction a corner has 4 terms for each channel or image, an edge 6, and the middle 9.
    int wrong = 0;
    for (int element = 0; element < elements; ++element) {
        wrong += buffers[direction->output][element] !=
                 channels * (float[]){4, 6, 4, 6, 9, 6, 4, 6, 4}[element / channels % 9];
    }
    EXPECT(wrong == 0);
}

static void a_solver_runs_each_kernel_by_name(const solver* direction) {
    static float planned[3][elements] __attribute__((aligned(16)));
    layer problem;
    describe(&problem, f32, channels, channels, 3);
    for (int index = 0; index < 3; ++index) {
        problem.tensors[index].data = planned[index];
    }
    tilework_plan* usual = plan_by_name(direction, &problem, NULL);
    run_on_ones(direction, problem, usual);
    const tilework_rejected_kernel* others = NULL;
    size_t count = 0;
    EXPECT_OK(tilework_plan_rejected(usual, &others, &count));
    for (size_t index = 0; index < count && others[index].applicable; ++index) {
        tilework_plan* named = plan_by_name(direction, &problem, others[index].kernel);
        run_on_ones(direction, problem, named);
        tilework_plan_destroy(named);
    }
    problem.options.padding[0] = 0;
    problem.options.padding_after[0] = 2;
    EXPECT_INVALID(direction->run(usual, &problem.tensors[direction->first],
                                  &problem.tensors[direction->second], &problem.tensors[direction->output],
                                  &problem.options),
                   "plan");
    tilework_plan_destroy(usual);
}

int main(void) {
    each_option_of_the_geometry_reaches_the_result();
    the_bias_and_the_epilogue_reach_the_result();
    the_gradients_follow_the_forward_geometry();
    the_output_is_described_axis_by_axis();
    malformed_arguments_are_named_and_change_nothing();
    for (size_t index = 0; index < sizeof solvers / sizeof *solvers; ++index) {
        a_solver_lists_the_kernels_of_an_absent_gpu(&solvers[index], "gfx942", "mfma");
        a_solver_lists_the_kernels_of_an_absent_gpu(&solvers[index], "gfx1151", "wmma");
        a_solver_runs_each_kernel_by_name(&solvers[index]);
    }
    return failures > 0;
}
