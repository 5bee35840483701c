// The whole host API.
#pragma once

#include "tilework/attention.hpp"
#include "tilework/conv.hpp"
#include "tilework/device.hpp"
#include "tilework/distance.hpp"
#include "tilework/dtype.hpp"
#include "tilework/error.hpp"
#include "tilework/expression.hpp"
#include "tilework/gemm.hpp"
#include "tilework/graph.hpp"
#include "tilework/grouped_gemm.hpp"
#include "tilework/plan.hpp"
#include "tilework/rows.hpp"
#include "tilework/tensor.hpp"
#include "tilework/timing.hpp"
#include "tilework/tuning.hpp"
#include "tilework/version.hpp"
