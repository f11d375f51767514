#include "experiment/diagnose.hpp"

#include "analysis/analyse.hpp"
#include "experiment/rounds.hpp"

namespace wiregap {

void diagnose(const Request& request, Runner& runner, Record& record, const Observer& observer) {
    run_rounds(design_experiments(request, runner, observer), request.budget, runner, record, observer);
    analyse(record);
}

}  // namespace wiregap
