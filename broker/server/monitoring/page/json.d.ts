// What the page reads of a broker's JSON. docs/monitoring.md says what the members mean.

interface Warning {
  severity: "notice" | "warning" | "critical";
  code: string;
  problem: string;
  risk: string;
  remedy: string;
}

interface Member {
  id: number;
  endpoint: string | null;
  http: string | null;
  role: string | null;
  lag: number | null;
  caught_up: boolean | null;
  answers: boolean | null;
  version: string | null;
  voter: boolean | null;
  joining: boolean | null;
}

interface Backlog {
  topic: string;
  lag: number;
  lag_seconds: number;
  lost: number;
  fill: number;
}

interface Durable extends Backlog {
  durable: string;
  subscribers: number;
  holder: string | null;
  hold: boolean;
}

interface Subscriber extends Backlog {
  client: string;
  connection: number;
}

interface Group {
  group: string;
  topic: string;
  workers: number;
  waiting: number;
  running: number;
  retrying: number;
  dead: number;
  done: number;
  oldest_seconds: number;
  fill: number;
  dead_letter: string;
}

interface Handover {
  entry: number;
  topic: string;
  owner: string | null;
  previous: string | null;
  offset: number;
  reason: string;
}

type BrokerEvent = { time_ms: number } & (
  | { event: "election"; epoch: number; leader: number; leaderless_ms: number | null }
  | { event: "leader_lost"; epoch: number; leader: number }
  | ({ event: "handover" } & Handover));

interface Incident {
  incident: "no_leader" | "no_zookeeper" | "broker_down";
  broker: number | null;
  time_ms: number;
  duration_ms: number;
  over: boolean;
}

interface Status {
  version: number;
  cluster: string | null;
  id: number;
  time_ms: number;
  started_ms: number;
  release: string;
  warnings: Warning[];
  role: string;
  reason: string | null;
  epoch: number;
  leader: number | null;
  level: number | null;
  applied: number;
  brokers: Member[];
  clients: number;
  subscriptions: number;
  totals: Record<string, number>;
  disk: { used_bytes: number };
  history: { bytes: number; copied_bytes: number };
  durables: Durable[];
  durables_omitted: number;
  subscribers: Subscriber[];
  groups: Group[];
  groups_omitted: number;
  gateways: { gateway: string; live: boolean }[];
  gateways_omitted: number;
  events: BrokerEvent[];
  incidents: Incident[];
}

interface TopicFacts {
  topic: string;
  owner: string | null;
  shared: boolean;
  relayed: boolean;
  next_offset: number;
  messages: number;
  bytes: number;
}

interface TopicRow extends TopicFacts {
  standby: string | null;
  publishers: number;
  rate: number | null;
}

interface TopicPage {
  total: number;
  matched: number;
  topics: TopicRow[];
}

interface Claim {
  publisher: string;
  strength: number;
  live: boolean;
  owns: boolean;
}

interface Limit {
  limit: number | null;
  source: string | null;
}

interface TopicView extends TopicFacts {
  exists: boolean;
  time_ms: number;
  first_offset: number;
  oldest_ms: number | null;
  limits: { messages: Limit; bytes: Limit; age_ms: Limit };
  cut_messages: number;
  held_by: string | null;
  claims: Claim[];
  claims_omitted: number;
  handovers: Handover[];
  durables: Durable[];
  groups: { group: string; topic: string }[];
  subscribers: Subscriber[];
}
