#include "tracer/guard/kernels.hpp"

namespace cuwhy::tracer {

const char* const guard_ptx = R"(
.version 4.0
.target sm_50
.address_size 64

// The third word of a span holds its serial and the lengths of its zones. A place counts through both zones.
.func (.reg .b64 at) byte_at(.reg .b64 start, .reg .b64 end, .reg .b64 tag, .reg .b32 place)
{
    .reg .pred p;
    .reg .b16 before, after, unused;
    .reg .b32 low, high;
    .reg .b64 offset;
    mov.b64 {unused, unused, before, after}, tag;
    cvt.u32.u16 low, before;
    sub.u32 low, 256, low;
    cvt.u32.u16 high, after;
    add.u32 high, high, 256;
    setp.lt.u32 p, place, 256;
    selp.u64 at, start, end, p;
    cvt.u64.u32 offset, place;
    add.u64 at, at, offset;
    sub.u64 at, at, 256;
    setp.lt.u32 p, place, low;
    setp.ge.or.u32 p, place, high, p;
    @p mov.u64 at, 0;
    ret;
}

.func fill(.reg .b64 start, .reg .b64 end, .reg .b64 tag)
{
    .reg .pred p;
    .reg .b32 place, pattern;
    .reg .b64 at;
    mov.u32 pattern, 0xA5;
    mov.u32 place, %tid.x;
NEXT:
    call (at), byte_at, (start, end, tag, place);
    setp.ne.u64 p, at, 0;
    @p st.global.u8 [at], pattern;
    add.u32 place, place, 256;
    setp.lt.u32 p, place, 512;
    @p bra NEXT;
    ret;
}

// The first and the last damaged place, of every step-th from this one. The first is 512 if there is none.
.func (.reg .b64 both) find_damage(.reg .b64 start, .reg .b64 end, .reg .b64 tag, .reg .b32 from, .reg .b32 step)
{
    .reg .pred p;
    .reg .b32 place, value, first, last;
    .reg .b64 at;
    mov.u32 first, 512;
    mov.u32 last, 0;
    mov.u32 place, from;
NEXT:
    call (at), byte_at, (start, end, tag, place);
    mov.u32 value, 0xA5;
    setp.ne.u64 p, at, 0;
    @p ld.volatile.global.u8 value, [at];
    setp.ne.u32 p, value, 0xA5;
    @p min.u32 first, first, place;
    @p mov.u32 last, place;
    add.u32 place, place, step;
    setp.lt.u32 p, place, 512;
    @p bra NEXT;
    mov.b64 both, {first, last};
    ret;
}

.func report(.reg .b64 table, .reg .b64 results, .reg .b64 work, .reg .b64 tag, .reg .b32 is_slot, .reg .b64 bytes,
             .reg .b64 damage)
{
    .reg .b32 index, serial;
    .reg .b64 at;
    atom.global.add.u32 index, [table], 1;
    and.b32 index, index, 1023;
    mad.wide.u32 at, index, 32, results;
    cvt.u32.u64 serial, tag;
    st.volatile.global.v2.u32 [at+40], {serial, is_slot};
    st.volatile.global.v2.u64 [at+48], {bytes, damage};
    membar.sys;
    st.volatile.global.u64 [at+32], work;
    membar.sys;
    st.volatile.global.u64 [results], work;
    ret;
}

.visible .entry cuwhy_arm(.param .u64 p_slot, .param .align 8 .b8 p_span[24])
{
    .reg .pred p;
    .reg .b32 thread;
    .reg .b64 slot, start, end, tag, zero;
    ld.param.u64 slot, [p_slot];
    ld.param.u64 start, [p_span];
    ld.param.u64 end, [p_span+8];
    ld.param.u64 tag, [p_span+16];
    call fill, (start, end, tag);
    membar.gl;
    bar.sync 0;
    mov.u32 thread, %tid.x;
    setp.ne.u32 p, thread, 0;
    @p ret;
    mov.u64 zero, 0;
    setp.ne.u64 p, start, 0;
    @p st.volatile.global.v2.u64 [slot+16], {tag, zero};
    membar.gl;
    st.volatile.global.v2.u64 [slot], {start, end};
    ret;
}

.visible .entry cuwhy_fill(.param .align 8 .b8 p_spans[768])
{
    .reg .b32 block;
    .reg .b64 span, start, end, tag;
    mov.u32 block, %ctaid.x;
    mov.u64 span, p_spans;
    mad.wide.u32 span, block, 24, span;
    ld.param.u64 start, [span];
    ld.param.u64 end, [span+8];
    ld.param.u64 tag, [span+16];
    call fill, (start, end, tag);
    ret;
}

.visible .entry cuwhy_check(.param .align 8 .b8 p_spans[768], .param .u64 p_table, .param .u64 p_results,
                            .param .u64 p_work)
{
    .reg .pred p, is_damaged;
    .reg .b32 block, thread, first, last;
    .reg .b64 span, start, end, tag, damage, table, results, work;
    mov.u32 block, %ctaid.x;
    mov.u32 thread, %tid.x;
    mov.u64 span, p_spans;
    mad.wide.u32 span, block, 24, span;
    ld.param.u64 start, [span];
    ld.param.u64 end, [span+8];
    ld.param.u64 tag, [span+16];
    call (damage), find_damage, (start, end, tag, thread, 256);
    mov.b64 {first, last}, damage;
    setp.ne.u32 p, first, 512;
    bar.red.or.pred is_damaged, 0, p;
    setp.ne.or.u32 p, thread, 0, !is_damaged;
    @p ret;
    call (damage), find_damage, (start, end, tag, 0, 1);
    mov.b64 {first, last}, damage;
    setp.eq.u32 p, first, 512;
    @p ret;
    ld.param.u64 table, [p_table];
    ld.param.u64 results, [p_results];
    ld.param.u64 work, [p_work];
    sub.u64 end, end, start;
    call report, (table, results, work, tag, 0, end, damage);
    ret;
}

.visible .entry cuwhy_scan(.param .u64 p_table, .param .u64 p_results, .param .u64 p_work, .param .u64 p_breadcrumb,
                           .param .u32 p_count, .param .u32 p_bit)
{
    .reg .pred p;
    .reg .b16 before, after, unused;
    .reg .b32 thread, block, count, index, part, skip, first, last;
    .reg .b64 table, results, work, slot, start, end, tag, offset, at, limit, a, b, c, d, bit, damage;
    ld.param.u64 table, [p_table];
    ld.param.u64 work, [p_work];
    ld.param.u32 count, [p_count];
    mov.u32 thread, %tid.x;
    mov.u32 block, %ctaid.x;
    mad.lo.u32 thread, block, 256, thread;

    // That this kernel runs shows that the work before it has finished.
    ld.param.u64 at, [p_breadcrumb];
    setp.eq.u32 p, thread, 0;
    setp.ne.and.u64 p, at, 0, p;
    cvt.u32.u64 index, work;
    @p st.volatile.global.u32 [at], index;

    shr.u32 index, thread, 4;
    setp.ge.u32 p, index, count;
    @p ret;
    mad.wide.u32 slot, index, 32, table;
    add.u64 slot, slot, 32;
    ld.volatile.global.v2.u64 {start, end}, [slot];
    setp.eq.u64 p, start, 0;
    @p ret;
    ld.volatile.global.u64 tag, [slot+16];
    mov.b64 {unused, unused, before, after}, tag;

    mov.u64 a, 0xA5A5A5A5A5A5A5A5;
    mov.u64 b, a;
    mov.u64 c, a;
    mov.u64 d, a;
    and.b32 part, thread, 15;
    mul.wide.u32 offset, part, 16;
    cvt.u64.u16 limit, before;
    setp.lt.u64 p, offset, limit;
    sub.u64 at, start, offset;
    @p ld.global.cg.v2.u64 {a, b}, [at+-16];
    and.b64 at, end, -16;
    add.u64 at, at, offset;
    cvt.u64.u16 limit, after;
    add.u64 limit, limit, end;
    setp.lt.u64 p, at, limit;
    @p ld.global.cg.v2.u64 {c, d}, [at];
    xor.b64 a, a, 0xA5A5A5A5A5A5A5A5;
    xor.b64 b, b, 0xA5A5A5A5A5A5A5A5;
    xor.b64 c, c, 0xA5A5A5A5A5A5A5A5;
    xor.b64 d, d, 0xA5A5A5A5A5A5A5A5;

    // The back zone starts at any byte: shift out the program's own, which share its first 16.
    cvt.u32.u64 skip, end;
    and.b32 skip, skip, 15;
    shl.b32 skip, skip, 3;
    setp.ne.u32 p, part, 0;
    @p mov.u32 skip, 0;
    shr.u64 c, c, skip;
    max.u32 skip, skip, 64;
    sub.u32 skip, skip, 64;
    shr.u64 d, d, skip;
    or.b64 a, a, b;
    or.b64 c, c, d;
    or.b64 a, a, c;
    setp.eq.u64 p, a, 0;
    @p ret;

    // Damage, which each stream reports once.
    ld.param.u32 index, [p_bit];
    mov.u64 bit, 1;
    shl.b64 bit, bit, index;
    ld.volatile.global.u64 a, [slot+24];
    and.b64 a, a, bit;
    setp.ne.u64 p, a, 0;
    @p ret;
    call (damage), find_damage, (start, end, tag, 0, 1);
    mov.b64 {first, last}, damage;
    setp.eq.u32 p, first, 512;
    @p ret;

    // Another stream may have freed the allocation meanwhile.
    membar.gl;
    ld.volatile.global.v2.u64 {a, b}, [slot];
    ld.volatile.global.u64 c, [slot+16];
    setp.ne.u64 p, a, start;
    setp.ne.or.u64 p, b, end, p;
    setp.ne.or.u64 p, c, tag, p;
    @p ret;
    atom.global.or.b64 a, [slot+24], bit;
    and.b64 a, a, bit;
    setp.ne.u64 p, a, 0;
    @p ret;
    ld.param.u64 results, [p_results];
    sub.u64 a, end, start;
    call report, (table, results, work, tag, 1, a, damage);
    ret;
}
)";

}  // namespace cuwhy::tracer
