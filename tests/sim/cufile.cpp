// A stand-in for libcufile.so.0.
#include <cstdlib>
#include <fstream>

#include "exported.hpp"
#include "machine.hpp"
#include "nvidia/cufile_abi.hpp"

SIM_EXPORT cuwhy::nvidia::cufile::Status cuFileDriverOpen() {
    std::ofstream("cufile.log") << "running in compatible mode\n";  // as old releases do, whatever they are told
    std::ofstream("/sim/state/cufile-opened").put('x');
    return {sim::fault("cuFileDriverOpen"), 0};
}
