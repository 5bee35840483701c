// A program written for cuVS. It runs in host memory, and again in a GPU's if there is one.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "declarations.h"

static int failures = 0;
static cuvsResources_t res;
static int on_gpu = 0;

static void expect(int holds, const char* claim, int line) {
    if (!holds) {
        const char* error = cuvsGetLastErrorText();
        printf("line %d, on the %s: not true: %s\n  %s\n", line, on_gpu ? "GPU" : "CPU", claim,
               error ? error : "");
        ++failures;
    }
}

static int error_has(const char* words) {
    return cuvsGetLastErrorText() != NULL && strstr(cuvsGetLastErrorText(), words) != NULL;
}

#define EXPECT(claim) expect(claim, #claim, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == 1 && cuvsGetLastErrorText() == NULL)
#define EXPECT_ERROR(call, words) EXPECT((call) == 0 && error_has(words))
#define EXPECT_ALL(type, values, ...)                                                                        \
    EXPECT(memcmp(values, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})) == 0)

static const DLDataType f16 = {kDLFloat, 16, 1};
static const DLDataType f32 = {kDLFloat, 32, 1};
static const DLDataType f64 = {kDLFloat, 64, 1};
static const DLDataType i64 = {kDLInt, 64, 1};
static const DLDataType u32 = {kDLUInt, 32, 1};
static const cuvsFilter no_filter = {0, NO_FILTER};

/// A matrix in host memory, and the same where the test runs. They last until the test ends.
typedef struct {
    DLManagedTensor host;
    DLManagedTensor used;
    int64_t shape[2];
} Twins;

static Twins twins[32];
static size_t twin_count = 0;

static DLManagedTensor* matrix(void* data, DLDataType dtype, int64_t rows, int64_t columns) {
    Twins* pair = &twins[twin_count++];
    *pair = (Twins){.shape = {rows, columns}};
    pair->host.dl_tensor = (DLTensor){data, {kDLCPU, 0}, 2, dtype, pair->shape, NULL, 0};
    pair->used = pair->host;
    if (on_gpu) {
        DLTensor* used = &pair->used.dl_tensor;
        EXPECT_OK(cuvsRMMAlloc(res, &used->data, (size_t)(rows * columns) * dtype.bits / 8));
        used->device.device_type = kDLCUDA;
        // cuVS's programs leave these two unset.
        used->device.device_id = -77;
        used->byte_offset = 12345;
        EXPECT_OK(cuvsMatrixCopy(res, &pair->host, &pair->used));
    }
    return &pair->used;
}

static Twins* twins_of(const DLManagedTensor* used) {
    Twins* pair = twins;
    while (&pair->used != used) {
        ++pair;
    }
    return pair;
}

static void fetch(DLManagedTensor* used) {
    EXPECT_OK(cuvsStreamSync(res));
    if (on_gpu) {
        EXPECT_OK(cuvsMatrixCopy(res, used, &twins_of(used)->host));
    }
}

static void free_matrices(void) {
    for (size_t index = 0; on_gpu && index < twin_count; ++index) {
        EXPECT_OK(cuvsRMMFree(res, twins[index].used.dl_tensor.data, 0));
    }
    twin_count = 0;
}

enum { depth = 5 };

static double log_or_0(double value) {
    return value == 0 ? 0 : log(value);
}

static double term(cuvsDistanceType metric, double x, double y) {
    switch (metric) {
    case L1:
    case Linf:
        return fabs(x - y);
    case InnerProduct:
    case RusselRaoExpanded:
    case CosineExpanded:
    case CorrelationExpanded:
        return x * y;
    case Canberra:
        return x == y ? 0 : fabs(x - y) / (fabs(x) + fabs(y));
    case LpUnexpanded:
        return pow(fabs(x - y), 3);
    case HellingerExpanded:
        return sqrt(x * y);
    case JensenShannon:
        return x * log_or_0(x) + y * log_or_0(y) - (x + y) * log_or_0((x + y) / 2);
    case HammingUnexpanded:
        return x != y;
    case KLDivergence:
        return x * (log_or_0(x) - log_or_0(y));
    default:
        return (x - y) * (x - y);
    }
}

static double total(cuvsDistanceType metric, const float* x, const float* y) {
    double means[2] = {0, 0};
    for (int k = 0; k < depth && metric == CorrelationExpanded; ++k) {
        means[0] += (double)x[k] / depth;
        means[1] += (double)y[k] / depth;
    }
    double sum = 0;
    for (int k = 0; k < depth; ++k) {
        const double next = term(metric, x[k] - means[0], y[k] - means[1]);
        sum = metric == Linf ? fmax(sum, next) : sum + next;
    }
    return sum;
}

static double formula(cuvsDistanceType metric, const float* x, const float* y) {
    const double sum = total(metric, x, y);
    switch (metric) {
    case L2SqrtExpanded:
    case L2SqrtUnexpanded:
        return sqrt(sum);
    case CosineExpanded:
    case CorrelationExpanded:
        return 1 - sum / sqrt(total(metric, x, x) * total(metric, y, y));
    case LpUnexpanded:
        return cbrt(sum);
    case HellingerExpanded:
        return sqrt(fmax(0, 1 - sum));
    case JensenShannon:
        return sqrt(sum / 2);
    case HammingUnexpanded:
        return sum / depth;
    case KLDivergence:
        return sum / 2;
    case RusselRaoExpanded:
        return (depth - sum) / depth;
    default:
        return sum;
    }
}

static void each_metric_number_follows_its_formula_or_is_refused(void) {
    // No row sums to 1, and some pairs have a zero in one row or in both.
    float x[2][depth] = {{0.1F, 0, 0.4F, 0.2F, 0}, {0.3F, 0.05F, 0.1F, 0.6F, 0.25F}};
    float y[3][depth] = {
        {0.5F, 0, 0.1F, 0.2F, 0.3F}, {0, 0.7F, 0.02F, 0.1F, 0.25F}, {0.2F, 0.1F, 0.3F, 0, 0.1F}};
    float d[2][3] = {{0}};
    DLManagedTensor* const tensors[] = {matrix(x, f32, 2, depth), matrix(y, f32, 3, depth),
                                        matrix(d, f32, 2, 3)};
    for (cuvsDistanceType metric = L2Expanded; metric <= DiceExpanded; ++metric) {
        const cuvsError_t status = cuvsPairwiseDistance(res, tensors[0], tensors[1], tensors[2], metric, 3);
        if (metric == JaccardExpanded || metric == Haversine || metric == BrayCurtis ||
            metric == DiceExpanded) {
            EXPECT_ERROR(status, "cuvsPairwiseDistance: the metric is");
            continue;
        }
        EXPECT_OK(status);
        fetch(tensors[2]);
        for (int pair = 0; pair < 6; ++pair) {
            const double expected = formula(metric, x[pair / 3], y[pair % 3]);
            const double found = d[pair / 3][pair % 3];
            if (!(fabs(found - expected) <= 1e-4 * fabs(expected))) {
                printf("metric %d, pair %d: %g and not %g\n", (int)metric, pair, found, expected);
                ++failures;
            }
        }
    }
}

static void other_types_and_column_major_tensors_are_taken(void) {
    // The points (1, 2) and (4, 0), against (0, 0) and (1, 1).
    int64_t down_columns[] = {1, 2};
    double d[4] = {0};
    DLManagedTensor* const tensors[] = {matrix((double[]){1, 4, 2, 0}, f64, 2, 2),
                                        matrix((double[]){0, 1, 0, 1}, f64, 2, 2), matrix(d, f64, 2, 2)};
    for (int index = 0; index < 3; ++index) {
        tensors[index]->dl_tensor.strides = down_columns;
    }
    EXPECT_OK(cuvsPairwiseDistance(res, tensors[0], tensors[1], tensors[2], L2Expanded, 0));
    tensors[2]->dl_tensor.strides = NULL;
    fetch(tensors[2]);
    EXPECT_ALL(double, d, 5, 16, 1, 10);

    float narrow[4] = {0};
    DLManagedTensor* halves = matrix((uint16_t[]){0x3c00, 0x4000, 0x4400, 0}, f16, 2, 2);
    DLManagedTensor* result = matrix(narrow, f32, 2, 2);
    EXPECT_OK(cuvsPairwiseDistance(res, halves, halves, result, L2Expanded, 0));
    fetch(result);
    EXPECT_ALL(float, narrow, 0, 13, 13, 0);
}

enum { rows = 40 };
static int64_t neighbors[6];
static float distances[6];

/// Row j is (j, 0).
static DLManagedTensor* points_on_a_line(int64_t count) {
    static float line[rows][2];
    for (int row = 0; row < rows; ++row) {
        line[row][0] = (float)row;
    }
    return matrix(line, f32, count, 2);
}

/// Three neighbours each of (2, 0) and (36.5, 0).
static cuvsError_t search(cuvsBruteForceIndex* index, cuvsFilter filter) {
    DLManagedTensor* found = matrix(neighbors, i64, 2, 3);
    DLManagedTensor* how_far = matrix(distances, f32, 2, 3);
    if (!cuvsBruteForceSearch(res, index, matrix((float[]){2, 0, 36.5F, 0}, f32, 2, 2), found, how_far,
                              filter)) {
        return CUVS_ERROR;
    }
    fetch(found);
    fetch(how_far);
    return CUVS_SUCCESS;
}

static cuvsFilter filter_of(enum cuvsFilterType type, uint32_t* words, int64_t count) {
    DLManagedTensor* tensor = matrix(words, u32, count, 1);
    tensor->dl_tensor.ndim = 1;
    return (cuvsFilter){(uintptr_t)tensor, type};
}

static void a_search_finds_the_nearest_rows_that_the_filter_keeps(void) {
    cuvsBruteForceIndex* index = NULL;
    EXPECT_OK(cuvsBruteForceIndexCreate(&index));
    EXPECT_ERROR(search(index, no_filter), "call cuvsBruteForceBuild first");
    EXPECT_OK(cuvsBruteForceBuild(res, points_on_a_line(rows), L2Expanded, 0, index));
    EXPECT(index->addr != 0 && index->dtype.code == kDLFloat && index->dtype.bits == 32);
    EXPECT_OK(search(index, no_filter));
    EXPECT_ALL(int64_t, neighbors, 2, 1, 3, 36, 37, 35);
    EXPECT_ALL(float, distances, 0, 1, 1, 0.25F, 0.25F, 2.25F);
    // Rows 0, 5, 31 and 33.
    EXPECT_OK(search(index, filter_of(BITSET, (uint32_t[]){0x80000021, 0x2}, 2)));
    EXPECT_ALL(int64_t, neighbors, 0, 5, 31, 33, 31, 5);
    // Row 39 for the first query. The second's bits start at 40, and keep rows 0 and 25.
    EXPECT_OK(search(index, filter_of(BITMAP, (uint32_t[]){0, 0x180, 0x2}, 3)));
    EXPECT_ALL(int64_t, neighbors, 39, -1, -1, 25, 0, -1);
    EXPECT_ERROR(search(index, filter_of(BITMAP, (uint32_t[]){0, 0}, 2)), "needs 2×40 bits");
    EXPECT_ERROR(search(index, (cuvsFilter){0, BITSET}), "addr is null");
    EXPECT_ERROR(search(index, (cuvsFilter){0, MULTI_SEGMENT_BITSET}), "type is 3");
    EXPECT_OK(cuvsBruteForceIndexDestroy(index));
}

static void inner_products_come_largest_first_and_missing_neighbours_last(void) {
    cuvsBruteForceIndex* index = NULL;
    EXPECT_OK(cuvsBruteForceIndexCreate(&index));
    EXPECT_OK(cuvsBruteForceBuild(res, points_on_a_line(2), InnerProduct, 0, index));
    EXPECT_OK(search(index, no_filter));
    EXPECT_ALL(int64_t, neighbors, 1, 0, -1, 1, 0, -1);
    EXPECT(distances[0] == 2 && distances[1] == 0 && distances[2] == -INFINITY);
    EXPECT_OK(cuvsBruteForceIndexDestroy(index));
}

static void host_and_column_major_datasets_may_change_after_the_build(void) {
    cuvsBruteForceIndex* index = NULL;
    EXPECT_OK(cuvsBruteForceIndexCreate(&index));
    for (int is_host = 0; is_host < 2; ++is_host) {
        float columns[] = {40, 3, 20, 0, 0, 0};
        Twins* pair = twins_of(matrix(columns, f32, 3, 2));
        DLManagedTensor dataset = is_host ? pair->host : pair->used;
        dataset.dl_tensor.strides = (int64_t[]){1, 3};
        EXPECT_OK(cuvsBruteForceBuild(res, &dataset, LpUnexpanded, 3, index));
        memset(&dataset, 0, sizeof dataset);
        memset(columns, 0, sizeof columns);
        EXPECT_OK(cuvsMatrixCopy(res, &pair->host, &pair->used));
        EXPECT_ERROR(cuvsBruteForceBuild(res, &pair->used, LpUnexpanded, 0, index), "p is 0");
        EXPECT_OK(search(index, no_filter));
        EXPECT_ALL(int64_t, neighbors, 1, 2, 0, 0, 2, 1);
    }
    EXPECT_OK(cuvsBruteForceIndexDestroy(index));
}

static void bad_arguments_are_errors_and_change_nothing(void) {
    float values[] = {7, 7, 7, 7};
    DLManagedTensor* x = points_on_a_line(2);
    DLManagedTensor* d = matrix(values, f32, 2, 2);
    cuvsBruteForceIndex index = {0, {0, 0, 0}};
    EXPECT_ERROR(cuvsPairwiseDistance(0, x, x, d, L1, 0), "res is null");
    EXPECT_ERROR(cuvsPairwiseDistance(res, x, NULL, d, L1, 0), "y is null");
    EXPECT_ERROR(cuvsPairwiseDistance(res, x, points_on_a_line(3), d, L1, 0), "must be 2×3");
    EXPECT_ERROR(cuvsPairwiseDistance(res, d, x, d, L1, 0), "overlaps x");
    EXPECT_ERROR(cuvsBruteForceBuild(res, x, L1, 0, NULL), "index is null");
    EXPECT_ERROR(cuvsBruteForceBuild(res, NULL, L1, 0, &index), "dataset is null");
    EXPECT_ERROR(cuvsBruteForceBuild(res, matrix(neighbors, i64, 2, 2), L1, 0, &index), "data is i64");
    EXPECT_ERROR(cuvsBruteForceBuild(res, x, Haversine, 0, &index), "the metric is 13");
    EXPECT_ERROR(cuvsBruteForceSearch(res, NULL, x, d, d, no_filter), "index is null");
    EXPECT_ERROR(cuvsBruteForceIndexCreate(NULL), "index is null");
    EXPECT_ERROR(cuvsBruteForceIndexDestroy(NULL), "index is null");
    EXPECT_ERROR(cuvsResourcesCreate(NULL), "res is null");
    EXPECT_ERROR(cuvsStreamGet(res, NULL), "stream is null");
    EXPECT_ERROR(cuvsRMMFree(res, values, sizeof values), "not from cuvsRMMAlloc");
    EXPECT_ERROR(cuvsMatrixCopy(res, points_on_a_line(3), d), "one shape");
    fetch(d);
    EXPECT_ALL(float, values, 7, 7, 7, 7);
    EXPECT(index.addr == 0);
}

static void host_tensors_may_be_offset_strided_or_pinned(void) {
    float values[] = {9, 1, 9, 4};
    float d[] = {0, 0, 0, 0};
    int64_t column[] = {2, 1};
    int64_t square[] = {2, 2};
    DLManagedTensor x = {{values, {kDLCPU, 0}, 2, f32, column, column, sizeof(float)}, NULL, NULL};
    DLManagedTensor result = {{d, {kDLCUDAHost, -77}, 2, f32, square, NULL, 12345}, NULL, NULL};
    EXPECT_OK(cuvsPairwiseDistance(res, &x, &x, &result, L1, 0));
    EXPECT_ALL(float, d, 0, 3, 3, 0);
    result.dl_tensor.shape = column;
    EXPECT_OK(cuvsMatrixCopy(res, &x, &result));
    EXPECT_ALL(float, d, 1, 4, 3, 0);
    x.dl_tensor.byte_offset = UINT64_MAX;
    EXPECT_ERROR(cuvsMatrixCopy(res, &x, &result), "byte_offset");
}

static void* fail_on_another_thread(void* unused) {
    EXPECT(cuvsGetLastErrorText() == NULL);
    EXPECT_ERROR(cuvsStreamSync(0), "res is null");
    return unused;
}

static void each_thread_has_its_own_error(void) {
    cuvsSetLastErrorText("mine");
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, fail_on_another_thread, NULL) == 0 &&
           pthread_join(thread, NULL) == 0);
    EXPECT(error_has("mine"));
    cuvsSetLastErrorText(NULL);
    EXPECT(cuvsGetLastErrorText() == NULL);
}

static void run_tests(void) {
    void (*const tests[])(void) = {
        each_metric_number_follows_its_formula_or_is_refused,
        other_types_and_column_major_tensors_are_taken,
        a_search_finds_the_nearest_rows_that_the_filter_keeps,
        inner_products_come_largest_first_and_missing_neighbours_last,
        host_and_column_major_datasets_may_change_after_the_build,
        bad_arguments_are_errors_and_change_nothing,
        host_tensors_may_be_offset_strided_or_pinned,
        each_thread_has_its_own_error,
    };
    for (size_t index = 0; index < sizeof tests / sizeof *tests; ++index) {
        tests[index]();
        free_matrices();
    }
}

int main(void) {
    EXPECT_OK(cuvsResourcesCreate(&res));
    run_tests();

    // Every thread has this stream without creating it.
    cudaStream_t per_thread =
        (cudaStream_t)2; // NOLINT(performance-no-int-to-ptr): as CUDA and HIP define it.
    cudaStream_t stream = NULL;
    EXPECT_OK(cuvsStreamSet(res, per_thread));
    EXPECT(cuvsStreamGet(res, &stream) && stream == per_thread);
    int device = -1;
    on_gpu = cuvsDeviceIdGet(res, &device) == CUVS_SUCCESS;
    if (on_gpu) {
        printf("also on GPU %d\n", device);
        run_tests();
    } else {
        void* memory = NULL;
        DLManagedTensor* x = points_on_a_line(2);
        x->dl_tensor.device.device_type = kDLCUDA;
        EXPECT_ERROR(cuvsPairwiseDistance(res, x, x, x, L1, 0), "there is no GPU");
        EXPECT_ERROR(cuvsRMMAlloc(res, &memory, 16), "there is no GPU");
    }
    EXPECT_OK(cuvsResourcesDestroy(res));
    return failures > 0;
}
