#pragma once

#include <map>
#include <optional>

#include "tracer/journal.hpp"
#include "tracer/work.hpp"

namespace cuwhy::tracer {

/// The caller holds the process's lock. Until `open` has succeeded, nothing is noted.
class JournalWriter {
public:
    /// Tries only once. Null if there is no room for the file.
    JournalHead* open(int rank);
    [[nodiscard]] JournalHead* head() const { return journal_ != nullptr ? &journal_->head : nullptr; }

    void add_communicator(const void* handle, const CommunicatorNote& note);
    /// An id for the next communicator that is made from this one, with a value that its members share. 0 if unknown.
    std::uint64_t derive_id(const void* parent, std::uint64_t shared);
    /// For one that NCCL makes in the background. Its handle may be null, and then first shows when it is used.
    void expect_communicator(const void* handle, std::uint64_t id);
    /// The id of such a communicator, at its first use. 0 for any other, and if it is not clear which it is.
    std::uint64_t claim_expected(const void* handle);
    void close_communicator(const void* handle);

    /// Returns its index, unless the communicator is not known.
    std::optional<std::uint64_t> add_call(const void* handle, NcclCallNote note, const Place& place);
    void add_launch(const Work& work, unsigned launches, CallRange carried);

private:
    struct Communicator {
        std::uint16_t index = 0;
        std::uint64_t collectives = 0;
        std::uint64_t children = 0;
    };
    std::uint16_t index_of(const Place& place);

    Journal* journal_ = nullptr;
    bool has_tried_ = false;
    std::map<const void*, Communicator> communicators_;
    std::multimap<const void*, std::uint64_t> expected_;
    std::map<Place, std::uint16_t> places_;
    /// Keeps the texts of the marked launches where the journal says that they are.
    std::vector<std::pair<std::shared_ptr<Kernel>, Place>> texts_;
};

}  // namespace cuwhy::tracer
