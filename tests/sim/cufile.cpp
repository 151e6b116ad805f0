// A stand-in for libcufile.so.0.
#include <cstdlib>
#include <fstream>

#include "exported.hpp"
#include "machine.hpp"
#include "nvidia/cufile_abi.hpp"

SIM_EXPORT cuwhy::nvidia::cufile::Status cuFileDriverOpen() {
    std::ofstream("cufile.log") << "running in compatible mode\n";  // as old releases do, whatever they are told
    std::ofstream("/sim/state/cufile-opened").put('x');
    const std::string cure = sim::setting("cufile_cured_by");
    return {!cure.empty() && std::getenv(cure.c_str()) != nullptr ? 0 : sim::fault("cuFileDriverOpen"), 0};
}
