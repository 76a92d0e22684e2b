// What the page's modules give each other. Its own times are performance.now(), which no setting
// of a clock moves.

/** A number or a string becomes text. What is false or null is left out. */
type Child = Node | string | number | false | null | undefined;

/**
 * How a request ended. A broker that is `locked` wants a token, and one that is `foreign` runs but
 * does not let this page read it.
 */
type Reply<T> =
  | { outcome: "answered"; body: T }
  | { outcome: "refused"; reason: string }
  | { outcome: "silent" | "busy" | "locked" | "foreign" };

interface Broker {
  id: number;
  http: string | null;
  endpoint: string | null;
  isMember: boolean;
  outcome?: Reply<Status>["outcome"];
  status?: Status;
  heardAt: number;
  latency: number;
  /** Of each of the totals, in a second. */
  rates?: Record<string, number>;
  ratedFrom?: { status: Status; at: number };
}

type HeardBroker = Broker & { status: Status };

interface Column {
  title: Child;
  /** For a narrow screen, if the title is not text. */
  label?: string;
  isNumber?: boolean;
  order?: "ascending" | "descending";
}

interface Row {
  key: string;
  cells: (Child | Child[])[];
}

/** A durable subscription, or a subscriber. */
interface Reader extends Backlog {
  key: string;
  name: string;
  state: string;
  holds: boolean;
}

/** The incidents of one kind that overlap, whichever brokers saw them. */
interface Episode extends Incident {
  witnesses: number[];
  /** Some broker that answers says that it goes on. */
  goesOn: boolean;
}

/** `at` is the page's own time. */
type Placed<T> = T & { at: number };
