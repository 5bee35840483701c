// The C API: the operators of the C++ API over tensors that have DLPack's layout. It is C99.
//
// Every function is thread-safe and throws nothing. None keeps a pointer to a struct or string that it is
// given.
#ifndef TILEWORK_H
#define TILEWORK_H

// NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/// A call that is refused leaves its outputs untouched.
typedef enum tilework_status {
    TILEWORK_OK = 0,
    /// The arguments are wrong on any device.
    TILEWORK_INVALID_ARGUMENT = 1,
    /// The arguments make sense, but the device is absent or cannot do what they ask.
    TILEWORK_UNSUPPORTED = 2,
    /// A driver, a compiler or an allocation failed.
    TILEWORK_FAILED = 3
} tilework_status;

/// Why this thread's latest failed call failed, or "". It lasts until another call fails on the thread.
const char* tilework_last_error(void);

const char* tilework_version(void);

/// DLPack's `DLDeviceType`. Its codes for pinned and managed memory are taken too.
enum { TILEWORK_CPU = 1, TILEWORK_CUDA = 2, TILEWORK_HIP = 10 };

typedef struct tilework_device {
    int32_t device_type;
    int32_t device_id;
} tilework_device;

/// DLPack's `DLDataTypeCode`.
enum {
    TILEWORK_INT = 0,    ///< 4, 8 or 32 bits, and 64 for indices
    TILEWORK_UINT = 1,   ///< 8 bits, and 32 for the words of a filter
    TILEWORK_FLOAT = 2,  ///< 16, 32 or 64 bits
    TILEWORK_BFLOAT = 4, ///< 16 bits
    TILEWORK_BOOL = 6,   ///< 8 bits, and only for the mask of attention
    TILEWORK_E4M3 = 10,  ///< This and the next four have 8 bits.
    TILEWORK_E4M3FNUZ = 11,
    TILEWORK_E5M2 = 12,
    TILEWORK_E5M2FNUZ = 13,
    TILEWORK_E8M0 = 14,
    TILEWORK_E2M1 = 17 ///< 4 bits
};

typedef struct tilework_dtype {
    uint8_t code;
    uint8_t bits;
    /// Must be 1.
    uint16_t lanes;
} tilework_dtype;

/// A view of the caller's memory. A pointer to a `DLTensor` may be cast to a pointer to this.
typedef struct tilework_tensor {
    void* data;
    tilework_device device;
    int32_t ndim;
    tilework_dtype dtype;
    const int64_t* shape;
    /// In elements, also for 4-bit types, which fill the low half of a byte first. Null is dense and
    /// row-major.
    const int64_t* strides;
    uint64_t byte_offset;
} tilework_tensor;

#define TILEWORK_MAX_RANK 8

/// A tensor that is read on the device, or if that is null the number.
typedef struct tilework_scale {
    const tilework_tensor* tensor;
    double number;
} tilework_scale;

/// What a name in an epilogue's text stands for: the tensor, or if that is null the number.
typedef struct tilework_operand {
    const char* name;
    const tilework_tensor* tensor;
    double number;
} tilework_operand;

/// The fields of `tilework::GemmOptions`. A null pointer leaves its option out. Later versions add fields at
/// the end, for which zero is the default.
typedef struct tilework_gemm_options {
    /// Of this struct, as the caller was compiled.
    size_t size;

    /// `activation(alpha * acc + beta * c + bias)`. With beta = 0, c is not read.
    double alpha;
    double beta;
    const tilework_tensor* c;
    const tilework_tensor* bias;
    /// "relu", "gelu", "gelu_tanh", "silu", "sigmoid" or "tanh".
    const char* activation;

    /// Such as "gelu(acc * s + bias) + residual", in place of the fields above.
    const char* epilogue;
    const tilework_operand* operands;
    size_t operand_count;

    tilework_scale scale_a;
    tilework_scale scale_b;
    tilework_scale scale_d;

    /// Further outputs.
    const tilework_tensor* preactivation;
    const tilework_tensor* amax;
    const tilework_tensor* row_sums;
    const tilework_tensor* column_sums;

    /// Any value but 0 turns these on.
    int32_t gated;
    int32_t fast_accumulation;
    /// "f32", "tf32x3" or "tf32".
    const char* precision;

    /// Such as "cuda:0" or "emu:gfx942". By default, where the tensors are.
    const char* device;
    /// Plans for this GPU target instead of a device. Such a plan cannot run.
    const char* target;
    /// A kernel's name or a part of it.
    const char* kernel;

    /// A `cudaStream_t` or `hipStream_t`.
    void* stream;
    /// Aligned to 16 bytes. Without it, a call that needs scratch takes it from a stream-ordered pool.
    void* workspace;
    size_t workspace_bytes;
} tilework_gemm_options;

/// Sets every default. `size` is `sizeof *options`. Wherever options are taken, null also means the defaults.
tilework_status tilework_gemm_options_init(tilework_gemm_options* options, size_t size);

/// D's rank, shape and usual type. `offsets` is null without groups. Any of the three results may be null.
tilework_status tilework_gemm_output(const tilework_tensor* a, const tilework_tensor* b,
                                     const tilework_tensor* offsets, const tilework_gemm_options* options,
                                     int32_t* ndim, int64_t shape[TILEWORK_MAX_RANK], tilework_dtype* dtype);

/// D = epilogue(A × B).
tilework_status tilework_gemm(const tilework_tensor* a, const tilework_tensor* b, const tilework_tensor* d,
                              const tilework_gemm_options* options);

/// Products of uneven size in one launch. `offsets` is a vector of i32: where each group ends.
tilework_status tilework_grouped_gemm(const tilework_tensor* a, const tilework_tensor* b,
                                      const tilework_tensor* offsets, const tilework_tensor* d,
                                      const tilework_gemm_options* options);

/// The kernel chosen for a call. Any thread may use it. Its strings last until it is destroyed.
typedef struct tilework_plan tilework_plan;

/// These check a call and choose its kernel, but do not compile or run it. On failure `*plan` is null.
tilework_status tilework_plan_gemm(const tilework_tensor* a, const tilework_tensor* b,
                                   const tilework_tensor* d, const tilework_gemm_options* options,
                                   tilework_plan** plan);
tilework_status tilework_plan_grouped_gemm(const tilework_tensor* a, const tilework_tensor* b,
                                           const tilework_tensor* offsets, const tilework_tensor* d,
                                           const tilework_gemm_options* options, tilework_plan** plan);

/// Ignores null. Work that the plan has put on a stream carries on.
void tilework_plan_destroy(tilework_plan* plan);

/// These six give null or 0 for a null plan. The kernel's name is stable, and `kernel` in the options takes
/// it.
const char* tilework_plan_kernel(const tilework_plan* plan);
const char* tilework_plan_instruction(const tilework_plan* plan);
const char* tilework_plan_target(const tilework_plan* plan);
size_t tilework_plan_workspace_bytes(const tilework_plan* plan);
/// Notes give the configuration, and each slower path that the call takes. Past the last, a note is null.
size_t tilework_plan_note_count(const tilework_plan* plan);
const char* tilework_plan_note(const tilework_plan* plan, size_t index);

typedef struct tilework_rejected_kernel {
    const char* kernel;
    const char* reason;
    /// 1 if the kernel could run the call when asked for by name.
    int32_t applicable;
} tilework_rejected_kernel;

/// Every other kernel: applicable ones first, cheapest first. The plan owns the array.
tilework_status tilework_plan_rejected(const tilework_plan* plan, const tilework_rejected_kernel** kernels,
                                       size_t* count);

/// Compiles and loads the kernels now instead of at the first run.
tilework_status tilework_plan_prepare(const tilework_plan* plan);

/// Runs on the memory that was planned for, with the stream and workspace of the plan's options.
tilework_status tilework_plan_run(const tilework_plan* plan);
/// The same with these in their place.
tilework_status tilework_plan_run_on(const tilework_plan* plan, void* stream, void* workspace,
                                     size_t workspace_bytes);

/// Verifies and times the kernels for the plan's problem, on tensors of its own, and has later plans take the
/// winner. This plan stays as it is. A kernel that fails its verification is reported on standard error.
tilework_status tilework_tune(const tilework_plan* plan);
/// The same for each problem that TILEWORK_RECORD has written to the file. A null device is the best one
/// present. It fails if any problem does, after tuning the others.
tilework_status tilework_tune_recording(const char* path, const char* device);
/// Whether its kernel is a remembered winner.
int tilework_plan_is_tuned(const tilework_plan* plan);
/// Forgets the winners in use and takes those of this file, which need not exist. Null is no file.
tilework_status tilework_use_tuning_file(const char* path);
/// From now on, the kernels that `tilework pack` has put in the file need no compiler.
tilework_status tilework_load_pack(const char* path);

/// These run a plan on other tensors and numbers. Shapes, strides, types, alignment to 16 bytes and the form
/// of the epilogue must be those that it was made for.
tilework_status tilework_gemm_with_plan(const tilework_plan* plan, const tilework_tensor* a,
                                        const tilework_tensor* b, const tilework_tensor* d,
                                        const tilework_gemm_options* options);
tilework_status tilework_grouped_gemm_with_plan(const tilework_plan* plan, const tilework_tensor* a,
                                                const tilework_tensor* b, const tilework_tensor* offsets,
                                                const tilework_tensor* d,
                                                const tilework_gemm_options* options);

/// The fields of `tilework::DistanceOptions`, under the rules of `tilework_gemm_options`.
typedef struct tilework_distance_options {
    size_t size;

    /// SciPy's name, such as "cosine", cuVS's, such as "L2Expanded", or "inner_product". By default
    /// "euclidean".
    const char* metric;
    /// Of "minkowski".
    double p;
    /// "tf32x3" or "f32".
    const char* precision;

    /// The rows that a search may find, and which of "bitset", "bitmap" and "mask" that tensor is.
    const tilework_tensor* filter;
    const char* filter_kind;

    const char* device;
    const char* target;
    const char* kernel;
    /// The most of a GPU's memory that the parts of host tensors may take. 0 leaves it to the library.
    size_t device_memory;
    /// With host tensors, it is told the share of the work that is done. Any result but 0 stops the call,
    /// which then gives TILEWORK_FAILED. A plan keeps both pointers.
    int (*progress)(double done, void* context);
    void* progress_context;

    void* stream;
    void* workspace;
    size_t workspace_bytes;
} tilework_distance_options;

tilework_status tilework_distance_options_init(tilework_distance_options* options, size_t size);

/// d(i, j) is the distance from row i of x to row j of y. d is f64 for rows of f64, and else f32.
tilework_status tilework_pairwise_distance(const tilework_tensor* x, const tilework_tensor* y,
                                           const tilework_tensor* d,
                                           const tilework_distance_options* options);

/// Each query's nearest rows of the data, nearest first. `distances`, f32 or f64, and `indices`, i64, have a
/// row for each query and a column for each neighbour. Where there are too few, the index is -1.
tilework_status tilework_knn(const tilework_tensor* queries, const tilework_tensor* data,
                             const tilework_tensor* distances, const tilework_tensor* indices,
                             const tilework_distance_options* options);

tilework_status tilework_plan_pairwise_distance(const tilework_tensor* x, const tilework_tensor* y,
                                                const tilework_tensor* d,
                                                const tilework_distance_options* options,
                                                tilework_plan** plan);
tilework_status tilework_plan_knn(const tilework_tensor* queries, const tilework_tensor* data,
                                  const tilework_tensor* distances, const tilework_tensor* indices,
                                  const tilework_distance_options* options, tilework_plan** plan);

/// As for GEMM, and the metric and the filter's layout must be the plan's too.
tilework_status tilework_pairwise_distance_with_plan(const tilework_plan* plan, const tilework_tensor* x,
                                                     const tilework_tensor* y, const tilework_tensor* d,
                                                     const tilework_distance_options* options);
tilework_status tilework_knn_with_plan(const tilework_plan* plan, const tilework_tensor* queries,
                                       const tilework_tensor* data, const tilework_tensor* distances,
                                       const tilework_tensor* indices,
                                       const tilework_distance_options* options);

#define TILEWORK_MAX_CONV_AXES 3

/// The fields of `tilework::ConvOptions`, under the rules of `tilework_gemm_options`.
typedef struct tilework_conv_options {
    size_t size;

    /// A value for each axis of pixels, in the order of the shape. Those past the last keep their defaults.
    int64_t stride[TILEWORK_MAX_CONV_AXES];
    int64_t dilation[TILEWORK_MAX_CONV_AXES];
    int64_t padding[TILEWORK_MAX_CONV_AXES];
    /// The zeros after each axis, or -1, the default, for as many as `padding` has before it.
    int64_t padding_after[TILEWORK_MAX_CONV_AXES];
    int64_t output_padding[TILEWORK_MAX_CONV_AXES];
    int64_t groups;
    /// Any value but 0 asks for the convolution's adjoint, with w as C×(K/groups)×….
    int32_t transposed;

    /// One value for each channel of the output, added before the activation or the epilogue.
    const tilework_tensor* bias;
    const char* activation;
    /// In place of the activation. Its tensors broadcast against the output.
    const char* epilogue;
    const tilework_operand* operands;
    size_t operand_count;

    /// "f32" or "tf32".
    const char* precision;

    const char* device;
    const char* target;
    const char* kernel;

    void* stream;
    void* workspace;
    size_t workspace_bytes;
} tilework_conv_options;

tilework_status tilework_conv_options_init(tilework_conv_options* options, size_t size);

/// y's rank, shape and usual type. Any of the three results may be null.
tilework_status tilework_conv_output(const tilework_tensor* x, const tilework_tensor* w,
                                     const tilework_conv_options* options, int32_t* ndim,
                                     int64_t shape[TILEWORK_MAX_RANK], tilework_dtype* dtype);

/// y = epilogue(x ⋆ w), where x is N×C×[D×][H×]W, w is K×(C/groups)×[T×][R×]S, and y is N×K×…. Strides alone
/// say whether channels come first or last in memory.
tilework_status tilework_conv(const tilework_tensor* x, const tilework_tensor* w, const tilework_tensor* y,
                              const tilework_conv_options* options);

/// The gradients of x and of w, for the convolution that the options describe.
tilework_status tilework_conv_backward_data(const tilework_tensor* dy, const tilework_tensor* w,
                                            const tilework_tensor* dx, const tilework_conv_options* options);
tilework_status tilework_conv_backward_weight(const tilework_tensor* dy, const tilework_tensor* x,
                                              const tilework_tensor* dw,
                                              const tilework_conv_options* options);

tilework_status tilework_plan_conv(const tilework_tensor* x, const tilework_tensor* w,
                                   const tilework_tensor* y, const tilework_conv_options* options,
                                   tilework_plan** plan);
tilework_status tilework_plan_conv_backward_data(const tilework_tensor* dy, const tilework_tensor* w,
                                                 const tilework_tensor* dx,
                                                 const tilework_conv_options* options, tilework_plan** plan);
tilework_status tilework_plan_conv_backward_weight(const tilework_tensor* dy, const tilework_tensor* x,
                                                   const tilework_tensor* dw,
                                                   const tilework_conv_options* options,
                                                   tilework_plan** plan);

/// As for GEMM, and the geometry must be the plan's too.
tilework_status tilework_conv_with_plan(const tilework_plan* plan, const tilework_tensor* x,
                                        const tilework_tensor* w, const tilework_tensor* y,
                                        const tilework_conv_options* options);
tilework_status tilework_conv_backward_data_with_plan(const tilework_plan* plan, const tilework_tensor* dy,
                                                      const tilework_tensor* w, const tilework_tensor* dx,
                                                      const tilework_conv_options* options);
tilework_status tilework_conv_backward_weight_with_plan(const tilework_plan* plan, const tilework_tensor* dy,
                                                        const tilework_tensor* x, const tilework_tensor* dw,
                                                        const tilework_conv_options* options);

/// The fields of `tilework::AttentionOptions`, under the rules of `tilework_gemm_options`.
typedef struct tilework_attention_options {
    size_t size;

    const tilework_tensor* mask;
    /// Any value but 0 asks for each.
    int32_t causal;
    int32_t bottom_right;
    /// -1, the default, is no limit.
    int64_t window_left;
    int64_t window_right;
    /// NaN, the default, stands for 1 / √(head size).
    double scale;

    /// An output of `tilework_attention`, and an input of `tilework_attention_backward`.
    const tilework_tensor* lse;
    const tilework_tensor* cu_seqlens_q;
    const tilework_tensor* cu_seqlens_k;
    const tilework_tensor* page_table;

    const char* device;
    const char* target;
    const char* kernel;

    void* stream;
    void* workspace;
    size_t workspace_bytes;
} tilework_attention_options;

/// Those of q, k and v are outputs. That of lse may be null.
typedef struct tilework_attention_gradients {
    const tilework_tensor* q;
    const tilework_tensor* k;
    const tilework_tensor* v;
    const tilework_tensor* o;
    const tilework_tensor* lse;
} tilework_attention_gradients;

tilework_status tilework_attention_options_init(tilework_attention_options* options, size_t size);

/// o = softmax(scale × q kᵀ + mask) v. Each is batch… × heads × positions × head size.
tilework_status tilework_attention(const tilework_tensor* q, const tilework_tensor* k,
                                   const tilework_tensor* v, const tilework_tensor* o,
                                   const tilework_attention_options* options);
tilework_status tilework_attention_backward(const tilework_tensor* q, const tilework_tensor* k,
                                            const tilework_tensor* v, const tilework_tensor* o,
                                            const tilework_attention_gradients* gradients,
                                            const tilework_attention_options* options);

tilework_status tilework_plan_attention(const tilework_tensor* q, const tilework_tensor* k,
                                        const tilework_tensor* v, const tilework_tensor* o,
                                        const tilework_attention_options* options, tilework_plan** plan);
tilework_status tilework_plan_attention_backward(const tilework_tensor* q, const tilework_tensor* k,
                                                 const tilework_tensor* v, const tilework_tensor* o,
                                                 const tilework_attention_gradients* gradients,
                                                 const tilework_attention_options* options,
                                                 tilework_plan** plan);

/// As for GEMM, and the masks must be the plan's too.
tilework_status tilework_attention_with_plan(const tilework_plan* plan, const tilework_tensor* q,
                                             const tilework_tensor* k, const tilework_tensor* v,
                                             const tilework_tensor* o,
                                             const tilework_attention_options* options);
tilework_status tilework_attention_backward_with_plan(const tilework_plan* plan, const tilework_tensor* q,
                                                      const tilework_tensor* k, const tilework_tensor* v,
                                                      const tilework_tensor* o,
                                                      const tilework_attention_gradients* gradients,
                                                      const tilework_attention_options* options);

/// The fields of `tilework::RowOptions`, under the rules of `tilework_gemm_options`.
typedef struct tilework_row_options {
    size_t size;

    const tilework_tensor* weight;
    const tilework_tensor* bias;
    double eps;
    const tilework_tensor* residual;
    const tilework_tensor* sum;
    tilework_scale scale_d;

    const char* device;
    const char* target;
    const char* kernel;

    void* stream;
    void* workspace;
    size_t workspace_bytes;
} tilework_row_options;

tilework_status tilework_row_options_init(tilework_row_options* options, size_t size);

/// `function` is "softmax", "layer_norm" or "rms_norm". It runs along x's last axis.
tilework_status tilework_rows(const char* function, const tilework_tensor* x, const tilework_tensor* y,
                              const tilework_row_options* options);
tilework_status tilework_plan_rows(const char* function, const tilework_tensor* x, const tilework_tensor* y,
                                   const tilework_row_options* options, tilework_plan** plan);
tilework_status tilework_rows_with_plan(const tilework_plan* plan, const char* function,
                                        const tilework_tensor* x, const tilework_tensor* y,
                                        const tilework_row_options* options);

/// Longer texts are cut.
typedef struct tilework_device_info {
    tilework_device device;
    char name[32];         ///< "cuda:0"
    char target[32];       ///< "sm_90a", or the CPU's instruction set in use
    char description[256]; ///< The maker's name for it
    uint64_t memory_bytes;
    uint64_t cache_bytes; ///< Of the last level
    int32_t processors;   ///< Multiprocessors of a GPU, or threads in use on the CPU
    int32_t has_kernels;
} tilework_device_info;

/// Describes up to `capacity` of the devices that are present, GPUs first, and counts all of them.
tilework_status tilework_devices(tilework_device_info* devices, size_t capacity, size_t* count);

/// Waits for the stream, and fails if its work did.
tilework_status tilework_synchronize(tilework_device device, void* stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming)

#endif
