#include "base/environment.hpp"
#include "read/active/bodies.hpp"

namespace cuwhy {
namespace {

namespace cu = nvidia::cu;
namespace nccl = nvidia::nccl;

/// A job's own settings could send it over the network or make it write files. Its ranks meet on loopback instead.
void keep_nccl_on_this_machine() {
    for (const auto& [name, value] : own_variables().values) {
        if (name.starts_with("NCCL_") && !name.starts_with("NCCL_P2P_") && name != "NCCL_SHM_DISABLE")
            unsetenv(name.c_str());
    }
    const std::map<std::string, std::string> settings{
        {"NCCL_SOCKET_IFNAME", "=lo"}, {"NCCL_NET", "Socket"},   {"NCCL_NET_PLUGIN", "none"}, {"NCCL_IB_DISABLE", "1"},
        {"NCCL_MNNVL_ENABLE", "0"},    {"NCCL_RAS_ENABLE", "0"}, {"NCCL_DEBUG", "WARN"}};
    for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
}

/// Rank r sends the pattern of seed r + 1. A word is a product, so the ranks' words add up to one product too.
kernels::Mismatches verify_sums(std::span<const std::uint64_t> words, std::uint64_t ranks) {
    kernels::Mismatches mismatches;
    for (std::uint64_t at = 0; at < words.size(); ++at) {
        const std::uint64_t expected = kernels::Pattern{(ranks * at) + (ranks * (ranks + 1) / 2), 0}.at(0);
        if (words[at] != expected && mismatches.count++ < mismatches.first.size())
            mismatches.first.at(mismatches.count - 1) = {at * sizeof at, expected, words[at], 0};
    }
    return mismatches;
}

}  // namespace

void try_all_reduce(Reporter<LinksReport>& reporter, const std::string& library, Calls cuda,
                    const std::vector<LinkEnd>& ends) {
    keep_nccl_on_this_machine();
    AllReduce& result = reporter.report().all_reduce.emplace();
    const VendorLibrary loaded(reporter, library, result.library, cu::not_found);
    if (!loaded) return;
    const Calls call(loaded.handle(), cu::not_found, result.failure);
    reporter.step("starting NCCL");
    call(nccl::get_version, &result.version);
    std::vector<int> devices;
    devices.reserve(ends.size());
    for (const auto& end : ends) devices.push_back(end.gpu.device());
    std::vector<nccl::Communicator> ranks(ends.size());
    result.has_started = call(nccl::init_all, ranks.data(), static_cast<int>(ranks.size()), devices.data());
    if (!result.has_started) return;

    reporter.step("running an all-reduce");
    std::vector<std::uint64_t> words(ends.front().sent.bytes / sizeof(std::uint64_t));
    for (std::size_t rank = 0; rank < ends.size(); ++rank) {
        const LinkEnd& end = ends[rank];
        end.gpu.enter();
        end.gpu.fill(end.sent, kernels::Pattern{rank + 1, 0}.moved(0, end.sent.start));
        cuda(cu::set_bytes, end.received.start, 0, end.received.bytes);
    }
    const auto reduce = [&] {
        call(nccl::group_start);
        for (std::size_t rank = 0; rank < ends.size(); ++rank) {
            call(nccl::all_reduce, ends[rank].sent.start, ends[rank].received.start, words.size(), nccl::uint64_type,
                 nccl::sum, ranks[rank], nullptr);
        }
        call(nccl::group_end);
        ends.front().gpu.enter();
    };
    reduce();  // the first also connects the ranks
    constexpr int repeats = 8;
    const double seconds = ends.front().gpu.time([&] {
        for (int done = 0; done < repeats; ++done) reduce();
    });
    for (const auto& end : ends) {
        end.gpu.enter();
        if (!call.ok() || !cuda(cu::copy_to_host, words.data(), end.received.start, end.received.bytes)) return;
        add_mismatches(result.transfer.wrong_words, verify_sums(words, ends.size()));
    }
    result.transfer.per_second = repeats * static_cast<double>(ends.front().sent.bytes) / seconds;
}

}  // namespace cuwhy
