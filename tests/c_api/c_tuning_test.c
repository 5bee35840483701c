// Tuning and packs as a C program sees them.
#include "expect.h"

static float x[16];
static float y[16];

static int is_tuned(int tunes) {
    int64_t shape[] = {2, 8};
    const tilework_tensor input = {x, {TILEWORK_CPU, 0}, 2, {TILEWORK_FLOAT, 32, 1}, shape, NULL, 0};
    tilework_tensor output = input;
    output.data = y;
    tilework_plan* plan = NULL;
    EXPECT_OK(tilework_plan_rows("softmax", &input, &output, NULL, &plan));
    if (tunes) {
        EXPECT_OK(tilework_tune(plan));
    }
    const int answer = tilework_plan_is_tuned(plan);
    tilework_plan_destroy(plan);
    return answer;
}

int main(void) {
    EXPECT(!is_tuned(1));
    EXPECT(y[0] == 0);
    EXPECT(is_tuned(0));
    EXPECT_OK(tilework_use_tuning_file(NULL));
    EXPECT(!is_tuned(0));

    EXPECT_INVALID(tilework_tune(NULL), "plan");
    EXPECT_INVALID(tilework_tune_recording("no such recording", "cpu"), "cannot read no such recording");
    EXPECT_INVALID(tilework_load_pack("no such pack"), "cannot read no such pack");
    EXPECT_INVALID(tilework_load_pack(NULL), "path");
    return failures > 0;
}
