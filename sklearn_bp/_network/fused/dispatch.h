// Runs a loop with the widest vectors that this processor has.
#pragma once

#include <type_traits>

// Marks what a loop calls, which gets the wide vectors only if inlined into `with_avx…`.
#define LOOP [[gnu::always_inline]] inline

template <int bytes> using Width = std::integral_constant<int, bytes>;

inline int widest = 64; // bytes; the tests lower it, to run what other processors would

#ifdef __x86_64__
template <class Loop>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma")]]
void with_avx512(Loop loop) {
    loop(Width<64>());
}

template <class Loop>
[[gnu::flatten, gnu::target("avx2,fma")]]
void with_avx2(Loop loop) {
    loop(Width<32>());
}
#endif

// For a loop that is written in vectors, and takes their width.
template <class Loop> void with_widest(Loop loop) {
#ifdef __x86_64__
    if (widest >= 64 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return with_avx512(loop);
    if (widest >= 32 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return with_avx2(loop);
#endif
    loop(Width<16>());
}

// For a plain loop, which the compiler vectorises.
template <auto loop, class... Arguments> void vectorised(Arguments... arguments) {
    with_widest([=](auto) { loop(arguments...); });
}
