# What runs under the sanitizers.
enable_testing()

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
set(settings
    # Tests ask for more memory than there is.
    ASAN_OPTIONS=allocator_may_return_null=1
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_LIST_DIR}/foreign_leaks.txt:print_suppressions=0
    UBSAN_OPTIONS=print_stacktrace=1
    # Archer tells TSan how OpenMP's threads synchronise.
    OMP_TOOL_LIBRARIES=${resources}/../../libarcher.so
    TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1:suppressions=${CMAKE_CURRENT_LIST_DIR}/foreign_threads.txt
    OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive TILEWORK_FULL_TESTS=0 TILEWORK_TUNING=none)
if(SANITIZERS STREQUAL thread)
    # Every instruction set shares its work among threads in the same loops.
    list(APPEND settings TILEWORK_CPU_ISA=portable)
endif()

function(check name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 1200)
endfunction()

function(expect_report fault report)
    check(planted_${fault} planted_faults ${fault})
    set_tests_properties(planted_${fault} PROPERTIES PASS_REGULAR_EXPRESSION "${report}.*/src/")
endfunction()

function(check_in_shards program shards filter)
    foreach(shard RANGE 1 ${shards})
        math(EXPR index "${shard} - 1")
        check(${program}/${shard} ${program} --gtest_brief=1 --gtest_filter=${filter})
        set_property(TEST ${program}/${shard} APPEND PROPERTY
            ENVIRONMENT GTEST_TOTAL_SHARDS=${shards} GTEST_SHARD_INDEX=${index})
        set_tests_properties(${program}/${shard} PROPERTIES
            FAIL_REGULAR_EXPRESSION " 0 tests from 0 test suites ran" COST ${shards})
    endforeach()
endfunction()

check(planted_nothing planted_faults)
set(c_programs c_api_test c_attention_test c_conv_test c_tuning_test cuvs_test)
foreach(program IN LISTS c_programs)
    check(${program} ${program})
endforeach()

# The conformance tests of these operators are in Python, so the command verifies them here.
if(TARGET tilework_cli)
    set(each_kernel --device cpu --all-kernels)
    set(heads --batch 2 --heads 4 --key-heads 2 -m 71 -n 275 -d 24)
    check(attention tilework_cli bench attention ${heads} --causal --bottom-right ${each_kernel})
    check(attention_backward tilework_cli bench attention ${heads} --backward --dtype bf16 ${each_kernel})
    foreach(function softmax layer_norm rms_norm)
        check(${function} tilework_cli bench ${function} -m 301 -n 777 --dtype f16 ${each_kernel})
    endforeach()
endif()

set(long_or_on_a_gpu full_*:cuda/*:hip/*)
if(SANITIZERS STREQUAL thread)
    expect_report(race "ThreadSanitizer: data race")
    # TSan cannot follow a child that is forked beside other threads.
    set(concurrent *Thread*:*TwoStreams*:Lifetime*:*ReadersNever*:*IsSkippedWithOneWarning)
    string(APPEND concurrent -${long_or_on_a_gpu}:*/EmulatorCheck.*:*Forked*:emu/SharedSums*)
    foreach(program api cuda distance emulator gemm hip hip_launch jit tuning)
        check_in_shards(${program}_tests 1 ${concurrent})
    endforeach()
    check_in_shards(cpu_tests 2 ${concurrent})
else()
    expect_report(overrun "AddressSanitizer: heap-buffer-overflow")
    expect_report(misalignment "runtime error: reference binding to misaligned")
    list(REMOVE_ITEM programs ${c_programs} planted_faults tilework_cli gemm_tests)
    # ASan keeps freed memory, which the cap on this test's address space does not allow for.
    set(filter -${long_or_on_a_gpu}:Limits.OfARecordingAndATuningFile)
    # These plan again for each of thousands of kernels.
    string(APPEND filter :*FindItByThatName/sm_90a:Planning.AFullName*:Planning.APartOfAName*)
    # These spend their time in the emulator's models, and the rest of their suites reach the same host code.
    check_in_shards(gemm_tests 6 ${filter}:emu/*/gfx1030_*:emu/Every*Kernel*:emu/*_many:emu/Shapes.*)
    foreach(program IN LISTS programs)
        check_in_shards(${program} 1 ${filter})
    endforeach()
endif()
