// The layouts and signatures of cuVS's C API and of DLPack. Nothing here comes from tilework.
#ifndef CUVS_TEST_DECLARATIONS_H
#define CUVS_TEST_DECLARATIONS_H

// NOLINTBEGIN(readability-identifier-naming): cuVS and DLPack name them.
#include <stddef.h>
#include <stdint.h>

enum { kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3 };
enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2 };

typedef struct {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} DLDataType;

typedef struct {
    void* data;
    struct {
        int32_t device_type;
        int32_t device_id;
    } device;
    int32_t ndim;
    DLDataType dtype;
    int64_t* shape;
    int64_t* strides;
    uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
    DLTensor dl_tensor;
    void* manager_ctx;
    void (*deleter)(struct DLManagedTensor*);
} DLManagedTensor;

typedef enum { CUVS_ERROR = 0, CUVS_SUCCESS = 1 } cuvsError_t;
typedef uintptr_t cuvsResources_t;
typedef struct CUstream_st* cudaStream_t;

typedef enum {
    L2Expanded = 0,
    L2SqrtExpanded = 1,
    CosineExpanded = 2,
    L1 = 3,
    L2Unexpanded = 4,
    L2SqrtUnexpanded = 5,
    InnerProduct = 6,
    Linf = 7,
    Canberra = 8,
    LpUnexpanded = 9,
    CorrelationExpanded = 10,
    JaccardExpanded = 11,
    HellingerExpanded = 12,
    Haversine = 13,
    BrayCurtis = 14,
    JensenShannon = 15,
    HammingUnexpanded = 16,
    KLDivergence = 17,
    RusselRaoExpanded = 18,
    DiceExpanded = 19
} cuvsDistanceType;

typedef struct {
    uintptr_t addr;
    DLDataType dtype;
} cuvsBruteForceIndex;

enum cuvsFilterType { NO_FILTER = 0, BITSET = 1, BITMAP = 2, MULTI_SEGMENT_BITSET = 3 };

typedef struct {
    uintptr_t addr;
    enum cuvsFilterType type;
} cuvsFilter;

const char* cuvsGetLastErrorText(void);
void cuvsSetLastErrorText(const char*);
cuvsError_t cuvsResourcesCreate(cuvsResources_t*);
cuvsError_t cuvsResourcesDestroy(cuvsResources_t);
cuvsError_t cuvsStreamSet(cuvsResources_t, cudaStream_t);
cuvsError_t cuvsStreamGet(cuvsResources_t, cudaStream_t*);
cuvsError_t cuvsStreamSync(cuvsResources_t);
cuvsError_t cuvsDeviceIdGet(cuvsResources_t, int*);
cuvsError_t cuvsRMMAlloc(cuvsResources_t, void**, size_t);
cuvsError_t cuvsRMMFree(cuvsResources_t, void*, size_t);
cuvsError_t cuvsMatrixCopy(cuvsResources_t, DLManagedTensor*, DLManagedTensor*);
cuvsError_t cuvsPairwiseDistance(cuvsResources_t, DLManagedTensor*, DLManagedTensor*, DLManagedTensor*,
                                 cuvsDistanceType, float);
cuvsError_t cuvsBruteForceIndexCreate(cuvsBruteForceIndex**);
cuvsError_t cuvsBruteForceIndexDestroy(cuvsBruteForceIndex*);
cuvsError_t cuvsBruteForceBuild(cuvsResources_t, DLManagedTensor*, cuvsDistanceType, float,
                                cuvsBruteForceIndex*);
cuvsError_t cuvsBruteForceSearch(cuvsResources_t, cuvsBruteForceIndex*, DLManagedTensor*, DLManagedTensor*,
                                 DLManagedTensor*, cuvsFilter);
// NOLINTEND(readability-identifier-naming)

#endif
