#pragma once

#include "facts/inspection.hpp"
#include "facts/layout.hpp"
#include "facts/ranks.hpp"

/// The names under which a report stores `Ranks`, with the rules of layout.hpp. An `Inspection` is only a message.
namespace cuwhy {

constexpr auto stored_names(Operation /*type*/) {
    using enum Operation;
    return std::to_array<StoredName<Operation>>({{unknown, "unknown"},
                                                 {batch, "batch"},
                                                 {send, "send"},
                                                 {receive, "recv"},
                                                 {barrier, "barrier"},
                                                 {all_reduce, "all_reduce"},
                                                 {all_gather, "all_gather"},
                                                 {reduce_scatter, "reduce_scatter"},
                                                 {broadcast, "broadcast"},
                                                 {reduce, "reduce"},
                                                 {all_to_all, "all_to_all"},
                                                 {gather, "gather"},
                                                 {scatter, "scatter"}});
}

constexpr auto stored_names(Rank::View /*type*/) {
    using enum Rank::View;
    return std::to_array<StoredName<Rank::View>>(
        {{none, "none"}, {some_groups, "some-groups"}, {all_groups, "all-groups"}});
}

constexpr auto stored_names(Ranks::Standstill /*type*/) {
    using enum Ranks::Standstill;
    return std::to_array<StoredName<Ranks::Standstill>>(
        {{disproved, "disproved"}, {one_look, "one-look"}, {dumped, "dumped"}, {shown, "shown"}});
}

constexpr auto stored_names(Activity /*type*/) {
    using enum Activity;
    return std::to_array<StoredName<Activity>>({{unwatched, "unwatched"},
                                                {still, "still"},
                                                {idle, "idle"},
                                                {unclear, "unclear"},
                                                {looping, "looping"},
                                                {working, "working"}});
}

constexpr auto stored_names(Blockage::Kind /*type*/) {
    using enum Blockage::Kind;
    return std::to_array<StoredName<Blockage::Kind>>({{none, "none"},
                                                      {other, "other"},
                                                      {lock, "lock"},
                                                      {sleep, "sleep"},
                                                      {pipe, "pipe"},
                                                      {socket, "socket"},
                                                      {file, "file"},
                                                      {file_write, "file-write"},
                                                      {file_lock, "file-lock"},
                                                      {child, "child"},
                                                      {terminal, "terminal"},
                                                      {events, "events"}});
}

constexpr auto stored_names(Motion::Change /*type*/) {
    using enum Motion::Change;
    return std::to_array<StoredName<Motion::Change>>({{none, "none"}, {recurring, "recurring"}, {onward, "onward"}});
}

void each_field(Location& location, auto& field) {
    field("file", location.file);
    field("line", location.line);
    field("function", location.function);
    field("code", location.code);
    field("library_call", location.library_call);
}

void each_field(Collective& call, auto& field) {
    field("sequence", call.sequence);
    field("elements", call.elements);
    field("place", call.place);
    field("root", call.root);
    field("type", call.type);
    field("operation", call.operation);
    field("has_finished", call.has_finished);
}

void each_field(Progress& progress, auto& field) {
    field("entered", progress.entered);
    field("finished", progress.finished);
    field("calls", progress.calls);
    field("transfers", progress.transfers);
}

void each_field(ProcessGroup& group, auto& field) {
    field("name", group.name);
    field("description", group.description);
    field("members", group.members);
    field("is_world", group.is_world);
    field("numbers_agree", group.numbers_agree);
    field("counts", group.counts);
    field("ranks", group.ranks);
}

void each_field(Transfer& transfer, auto& field) {
    field("peer", transfer.peer);
    field("call", transfer.call);
}

void each_field(Wait& wait, auto& field) {
    field("group", wait.group);
    field("call", wait.call);
    field("transfers", wait.transfers);
    field("gpu_has_started", wait.gpu_has_started);
    field("since", wait.since);
    field("timeout", wait.timeout);
}

void each_field(RankStack& stack, auto& field) {
    field("location", stack.location);
    field("innermost", stack.innermost);
    field("collective", stack.collective);
    field("waits_for_gpu", stack.waits_for_gpu);
    field("has_moved", stack.has_moved);
    field("activity", stack.activity);
    field("doing", stack.doing);
    field("is_stopped", stack.is_stopped);
    field("is_leaving", stack.is_leaving);
    field("path", stack.path);
    field("details", stack.details);
    field("frames", stack.frames);
}

void each_field(Rank& rank, auto& field) {
    field("view", rank.view);
    field("wait", rank.wait);
    field("stack", rank.stack);
    field("last_call", rank.last_call);
    field("is_gone", rank.is_gone);
    field("is_heard", rank.is_heard);
    field("host", rank.host);
    field("process", rank.process);
    field("remark", rank.remark);
    field("kernel", rank.kernel);
    field("kernel_launched", rank.kernel_launched);
}

void each_field(Ranks& ranks, auto& field) {
    field("job", ranks.job);
    field("ranks", ranks.ranks);
    field("groups", ranks.groups);
    field("places", ranks.places);
    field("types", ranks.types);
    field("size", ranks.size);
    field("is_size_known", ranks.is_size_known);
    field("standstill", ranks.standstill);
    field("has_dumps", ranks.has_dumps);
    field("has_roll_call", ranks.has_roll_call);
    field("lost_a_peer", ranks.lost_a_peer);
    field("seconds_watched", ranks.seconds_watched);
}

void each_field(LiveFrame& frame, auto& field) {
    field("function", frame.function);
    field("file", frame.file);
    field("line", frame.line);
    field("is_users", frame.is_users);
    field("code", frame.code);
}

void each_field(Blockage& blockage, auto& field) {
    field("kind", blockage.kind);
    field("object", blockage.object);
    field("seconds", blockage.seconds);
}

void each_field(Motion& motion, auto& field) {
    field("change", motion.change);
    field("running", motion.running);
    field("call_chains", motion.call_chains);
    field("wakeups", motion.wakeups);
    field("bytes", motion.bytes);
    field("page_faults", motion.page_faults);
}

void each_field(LiveThread& thread, auto& field) {
    field("id", thread.id);
    field("name", thread.name);
    field("state", thread.state);
    field("python", thread.python);
    field("native", thread.native);
    field("blockage", thread.blockage);
    field("motion", thread.motion);
}

void each_field(LiveProcess& process, auto& field) {
    field("pid", process.pid);
    field("inner_pid", process.inner_pid);
    field("name", process.name);
    field("has_ended", process.has_ended);
    field("children_changed", process.children_changed);
    field("why_unread", process.why_unread);
    field("threads", process.threads);
}

void each_field(LiveRank& rank, auto& field) {
    field("number", rank.number);
    field("process", rank.process);
    field("helpers", rank.helpers);
}

void each_field(LiveJob& job, auto& field) {
    field("name", job.name);
    field("size", job.size);
    field("ranks", job.ranks);
    field("missing", job.missing);
    field("ras", job.ras);
    field("why_no_ras", job.why_no_ras);
}

void each_field(Inspection& inspection, auto& field) {
    field("host", inspection.host);
    field("seconds", inspection.seconds);
    field("jobs", inspection.jobs);
    field("what_would_allow", inspection.what_would_allow);
}

}  // namespace cuwhy
