// `vectorised<loop>(…)` runs a loop with the widest vectors that this processor has.
#pragma once

#ifdef __x86_64__
template <auto loop, class... Arguments>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma")]]
void with_avx512(Arguments... arguments) {
    loop(arguments...);
}

template <auto loop, class... Arguments>
[[gnu::flatten, gnu::target("avx2,fma")]]
void with_avx2(Arguments... arguments) {
    loop(arguments...);
}
#endif

template <auto loop, class... Arguments> void vectorised(Arguments... arguments) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return with_avx512<loop>(arguments...);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return with_avx2<loop>(arguments...);
#endif
    loop(arguments...);
}
