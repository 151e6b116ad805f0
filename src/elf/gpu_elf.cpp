#include "elf/gpu_elf.hpp"

#include "base/mapped_file.hpp"

namespace cuwhy::elf {

GpuFile::GpuFile(std::string_view bytes) : bytes_(bytes) {
    constexpr Elf64_Half cuda_machine = 190;  // EM_CUDA, which glibc 2.17 does not name
    const auto file = read_at<Elf64_Ehdr>(bytes, 0);
    if (!file || !bytes.starts_with(ELFMAG) || file->e_machine != cuda_machine) return;
    // Numbers that do not fit the file's header are in the first section's.
    const Elf64_Shdr first = read_at<Elf64_Shdr>(bytes, file->e_shoff).value_or(Elf64_Shdr{});
    const std::uint64_t count =
        std::min<std::uint64_t>(file->e_shnum != 0 ? file->e_shnum : first.sh_size, bytes.size());
    headers_ = slice(bytes, file->e_shoff, count * sizeof(Elf64_Shdr)).value_or("");
    names_ = contents(header(file->e_shstrndx != SHN_XINDEX ? file->e_shstrndx : first.sh_link));
}

Elf64_Shdr GpuFile::header(std::size_t index) const {
    return read_at<Elf64_Shdr>(headers_, index * sizeof(Elf64_Shdr)).value_or(Elf64_Shdr{});
}

std::string_view GpuFile::name(const Elf64_Shdr& section) const {
    constexpr std::size_t longest = 65536;
    return string_at(names_.substr(0, section.sh_name + longest), section.sh_name);
}

std::string_view GpuFile::contents(const Elf64_Shdr& section) const {
    return slice(bytes_, section.sh_offset, section.sh_size).value_or("");
}

std::string_view GpuFile::row(const Elf64_Shdr& section, std::uint64_t index) const {
    return slice(contents(section), index * section.sh_entsize, section.sh_entsize).value_or("");
}

}  // namespace cuwhy::elf
