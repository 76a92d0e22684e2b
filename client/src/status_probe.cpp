#include "client/src/status_probe.hpp"

#include <map>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/text.hpp"
#include "coordination/transport/dialer.hpp"
#include "coordination/wire/client_protocol.hpp"
#include "coordination/wire/configuration.hpp"

namespace tanist::client {
namespace {

constexpr std::size_t max_probed_brokers = 3 * wire::max_members;

/// Runs a loop of its own, on the caller's thread.
class StatusProbe {
 public:
  enum class Goal : std::uint8_t { leader, each };

  StatusProbe(Goal goal, ClusterId cluster, const std::optional<Credentials>& credentials)
      : goal_(goal), cluster_(cluster), credentials_(credentials) {}

  ProbeResult run(const std::vector<std::string>& endpoints, Duration patience) {
    loop_.post([&] {
      for (const std::string& endpoint : endpoints) ask(endpoint);
    });
    timer_.after(patience, [this] { loop_.stop(); });
    loop_.run();
    return {best_report(), failure_};
  }

  const std::map<BrokerId, wire::StatusReport>& reports() const { return reports_; }

 private:
  void ask(const std::string& endpoint) {
    if (dialers_.size() == max_probed_brokers || dialers_.contains(endpoint)) return;
    const transport::Dialer::Handlers handlers{
        [this, endpoint](std::span<const wire::Frame> frames) {
          receive(endpoint, frames.front());
        },
        [this, endpoint](const std::string& reason) {
          failure_ = printable(fmt::format("{}: {}", endpoint, reason));
          finish(endpoint);
        }};
    auto& dialer = dialers_[endpoint] =
        std::make_unique<transport::Dialer>(loop_, endpoint, handlers, credentials_);
    dialer->send(wire::encode(wire::Request(wire::StatusHello{cluster_})));
    dialer->flush();
  }

  void receive(const std::string& endpoint, const wire::Frame& frame) {
    const Result<wire::Reply> reply = wire::decode_reply(frame);
    const auto* answer = reply ? std::get_if<wire::Answer>(&*reply) : nullptr;
    const auto* report =
        answer != nullptr ? std::get_if<wire::StatusReport>(&answer->report) : nullptr;
    if (report != nullptr && report->reporter) {
      reports_[*report->reporter] = *report;
      if (goal_ == Goal::each) return finish(endpoint);
      if (report->reporter.as_optional() == report->leader) return loop_.stop();
      for (const wire::BrokerReport& broker : report->brokers) {
        if (parse_endpoint(broker.endpoint)) ask(broker.endpoint);
      }
    }
    finish(endpoint);
  }

  void finish(const std::string& endpoint) {
    dialers_.at(endpoint).reset();
    if (std::ranges::none_of(dialers_, [](const auto& one) { return one.second != nullptr; }))
      loop_.stop();
  }

  /// A follower's word gives way to that of the broker that it takes for the leader. One that hears
  /// a leader knows more than one that is cut off, and a member more than one that is none yet.
  std::optional<wire::StatusReport> best_report() const {
    const auto merit = [this](const auto& entry) {
      const wire::StatusReport& report = entry.second;
      return std::tuple(report.reporter.as_optional() == report.leader,
                        !reports_.contains(report.leader), report.epoch,
                        report.leader != BrokerId{}, report.brokers.size());
    };
    const auto best = std::ranges::max_element(reports_, {}, merit);
    return best == reports_.end() ? std::nullopt : std::optional(best->second);
  }

  Goal goal_;
  ClusterId cluster_;
  const std::optional<Credentials>& credentials_;
  transport::Loop loop_;
  transport::Timer timer_{loop_};
  std::map<std::string, std::unique_ptr<transport::Dialer>> dialers_;  // Null once it is done.
  std::map<BrokerId, wire::StatusReport> reports_;
  std::string failure_;
};

Result<> check_descriptors_for(const std::vector<std::string>& endpoints) {
  return check_free_descriptors(transport::Loop::descriptors +
                                transport::Socket::descriptors_per_dealer * endpoints.size());
}

}  // namespace

ProbeResult probe_status(const std::vector<std::string>& endpoints, ClusterId cluster,
                         const std::optional<Credentials>& credentials, Duration patience) {
  if (endpoints.empty()) return {};
  if (const Result<> free = check_descriptors_for(endpoints); !free)
    return {std::nullopt, free.error().message};
  return StatusProbe(StatusProbe::Goal::leader, cluster, credentials).run(endpoints, patience);
}

std::vector<wire::StatusReport> probe_each(const std::vector<std::string>& endpoints,
                                           ClusterId cluster,
                                           const std::optional<Credentials>& credentials,
                                           Duration patience) {
  std::vector<wire::StatusReport> reports;
  if (endpoints.empty() || !check_descriptors_for(endpoints)) return reports;
  StatusProbe probe(StatusProbe::Goal::each, cluster, credentials);
  probe.run(endpoints, patience);
  for (const auto& [id, report] : probe.reports()) reports.push_back(report);
  return reports;
}

}  // namespace tanist::client
