// Attention, softmax and the norms as a C program sees them.
#include <math.h>

#include "expect.h"

static const tilework_dtype f32 = {TILEWORK_FLOAT, 32, 1};

#define MATRIX(data, ...)                                                                                    \
    ((tilework_tensor){data, {TILEWORK_CPU, 0}, 2, f32, (int64_t[]){__VA_ARGS__}, NULL, 0})
#define VECTOR(data, type, length)                                                                           \
    ((tilework_tensor){data, {TILEWORK_CPU, 0}, 1, type, (int64_t[]){length}, NULL, 0})

static float zeros[4];
static float ramp[] = {0, 1, 2, 3};
static float result[4];

static tilework_attention_options defaults(void) {
    tilework_attention_options options;
    memset(&options, 0x7f, sizeof options);
    EXPECT_OK(tilework_attention_options_init(&options, sizeof options));
    return options;
}

static void each_mask_reaches_the_result(void) {
    const tilework_tensor q = MATRIX(zeros, 2, 1);
    const tilework_tensor k = MATRIX(zeros, 4, 1);
    const tilework_tensor v = MATRIX(ramp, 4, 1);
    const tilework_tensor o = MATRIX(result, 2, 1);
    EXPECT_OK(tilework_attention(&q, &k, &v, &o, NULL));
    EXPECT_FLOATS(result, 1.5F, 1.5F);

    tilework_attention_options options = defaults();
    options.causal = 1;
    EXPECT_OK(tilework_attention(&q, &k, &v, &o, &options));
    EXPECT_FLOATS(result, 0, 0.5F);
    options.bottom_right = 1;
    options.window_left = 1;
    EXPECT_OK(tilework_attention(&q, &k, &v, &o, &options));
    EXPECT_FLOATS(result, 1.5F, 2.5F);
    options.window_left = -2;
    EXPECT_INVALID(tilework_attention(&q, &k, &v, &o, &options), "the window reaches -2 keys to the left");

    unsigned char seen[] = {0, 1, 0, 1};
    const tilework_dtype boolean = {TILEWORK_BOOL, 8, 1};
    options = defaults();
    options.mask = &VECTOR(seen, boolean, 4);
    tilework_plan* plan = NULL;
    EXPECT_OK(tilework_plan_attention(&q, &k, &v, &o, &options, &plan));
    EXPECT_OK(tilework_attention_with_plan(plan, &q, &k, &v, &o, &options));
    EXPECT_FLOATS(result, 2, 2);
    EXPECT_INVALID(tilework_attention_with_plan(plan, &q, &k, &v, &o, NULL), "plan");
    tilework_plan_destroy(plan);
}

static void the_gradients_follow_from_the_log_sums(void) {
    float one[] = {1};
    float lse[1];
    float of_q[1];
    float of_k[4];
    float of_v[4];
    const tilework_tensor q = MATRIX(one, 1, 1);
    const tilework_tensor k = MATRIX(zeros, 4, 1);
    const tilework_tensor v = MATRIX(ramp, 4, 1);
    const tilework_tensor o = MATRIX(result, 1, 1);
    const tilework_attention_gradients gradients = {&MATRIX(of_q, 1, 1), &MATRIX(of_k, 4, 1),
                                                    &MATRIX(of_v, 4, 1), &q, NULL};
    tilework_attention_options options = defaults();
    options.scale = 8;
    EXPECT_INVALID(tilework_attention_backward(&q, &k, &v, &o, &gradients, &options), "there is no lse");
    options.lse = &VECTOR(lse, f32, 1);
    EXPECT_OK(tilework_attention(&q, &k, &v, &o, &options));
    tilework_plan* plan = NULL;
    EXPECT_OK(tilework_plan_attention_backward(&q, &k, &v, &o, &gradients, &options, &plan));
    EXPECT_OK(tilework_attention_backward_with_plan(plan, &q, &k, &v, &o, &gradients, &options));
    tilework_plan_destroy(plan);
    for (int key = 0; key < 4; ++key) {
        EXPECT(fabsf(of_v[key] - 0.25F) < 1e-6F && fabsf(of_k[key] - (2 * ramp[key] - 3)) < 1e-5F);
    }
}

static void rows_are_normalised_by_name(void) {
    float values[] = {1, 5, -2, 2};
    const tilework_tensor x = MATRIX(values, 2, 2);
    const tilework_tensor y = MATRIX(result, 2, 2);
    EXPECT_OK(tilework_rows("softmax", &MATRIX(zeros, 2, 2), &y, NULL));
    EXPECT_FLOATS(result, 0.5F, 0.5F, 0.5F, 0.5F);

    tilework_row_options options;
    EXPECT_OK(tilework_row_options_init(&options, sizeof options));
    options.eps = 0;
    options.bias = &VECTOR(ramp, f32, 2);
    tilework_plan* plan = NULL;
    EXPECT_OK(tilework_plan_rows("layer_norm", &x, &y, &options, &plan));
    options.scale_d.number = 3;
    EXPECT_OK(tilework_rows_with_plan(plan, "layer_norm", &x, &y, &options));
    EXPECT_FLOATS(result, -3, 6, -3, 6);
    EXPECT_INVALID(tilework_rows_with_plan(plan, "rms_norm", &x, &y, &options), "plan");
    tilework_plan_destroy(plan);
    EXPECT_INVALID(tilework_rows("batch_norm", &x, &y, NULL), "it must be softmax, layer_norm or rms_norm");
}

int main(void) {
    each_mask_reaches_the_result();
    the_gradients_follow_from_the_log_sums();
    rows_are_normalised_by_name();
    return failures > 0;
}
