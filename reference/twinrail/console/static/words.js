// What events, statuses and receipts are called on the page, in words that need no manual.

// Each type of event has its words and its tone. Where its fields change the meaning, a function chooses them.
const EVENTS = new Map(Object.entries({
  PROPOSE: ({ guarded }) => [guarded ? "Asked to run a command" : "Proposed", "busy"],
  COUNTER: ({ withdrawn }) => (withdrawn ? ["Left nothing to apply", "plain"] : ["Proposed a change", "warn"]),
  ACCEPT: ["Accepted", "good"],
  LEADER_OVERRIDE: ["Decided as the arbiter", "warn"],
  REJECT: ({ withdrawn, human }) => (withdrawn ? ["Withdrew the proposal", "plain"] : [human ? "The human said no" : "Rejected", "bad"]),
  HUMAN_APPROVED: ({ settles, lifts }) =>
    [settles ? "The human settled the conflict" : lifts ? "The human set a failed check aside" : "The human said yes", "good"],
  ESCALATE: ["Asked the human", "warn"],
  COMMIT: ({ guarded }) => [guarded ? "Let the command run" : "Committed", "busy"],
  VERIFY: ({ failed }) => (failed ? ["Check failed", "bad"] : ["Verified", "good"]),
  RETIRED: ({ machine, heir }) => [heir ? `${machine} is now called ${heir}` : `${machine ?? "A machine"} has left the fleet`, "plain"],

  TASK: ({ to }) => [to ? `Sent to ${to}` : "Sent", "busy"],
  ACK: ({ renewal, of }) => [renewal ? "Still at work" : of ? "Took the review" : "Took the task", "busy"],
  RESULT: ({ failed, late }) => [`${failed ? "Failed" : "Finished"}${late ? ", after its turn was over" : ""}`, failed ? "bad" : late ? "warn" : "good"],
  REVIEW: ({ failed }) => (failed ? ["Review failed", "bad"] : ["Review passed", "good"]),
  DECLINE: ({ of }) => [of ? "Declined the review" : "Declined", "warn"],
  REMIND: ({ to }) => [`Reminded ${to ?? "the holder"}`, "warn"],
  MOVE: ({ to, of }) => [to ? `Passed ${of ? "the review" : "it"} on to ${to}` : "Found nobody else to ask", "warn"],
  HELD: ["Held it for the human", "warn"],
  START: ["Ended the wait", "busy"],
  BLOCK: ({ denied }) => (denied ? ["The human said no", "bad"] : ["Blocked by an earlier step", "warn"]),
  FOLLOW: ["Now waits for that step's retry", "busy"],
  RETRY: ["Sent it again", "busy"],
  RENAMED: ({ machine, heir }) => [heir ? `${machine} is now called ${heir}` : "A machine has a new name", "plain"],
  CANCEL: ["Cancelled", "plain"],
  NOTICE: ({ human }) => (human ? ["Told the human", "bad"] : ["Gave notice", "plain"]),
  POST: ["Put it on the board", "plain"],

  MSG: ["Sent a message", "plain"], READ: ["Read its mail", "plain"], PRUNE: ["Archived old mail", "plain"],
  UNHEARD: ["Could not alert the human", "warn"], KEY: ["Changed a key", "plain"],
  AGENT: ["Joined or left the fleet", "plain"], MEMBER: ["Joined or left a channel", "plain"], TOPIC: ["Set a channel's topic", "plain"],
  FLOOR: ["Changed who has the floor", "plain"], RENEW: ["Kept the floor", "plain"], HAND: ["Raised or lowered a hand", "plain"],
  STOP: ["Stopped the agents", "bad"], RESUME: ["Let the agents go on", "good"], RESET: ["Let the talk go on", "plain"],
  FORM: ["Asked the human a question", "busy"], ASK: ["Asked the same question", "busy"],
  WITHDRAW: ["Withdrew a question", "plain"], ANSWER: ["Answered a question", "good"],
  CLAIM: ["Claimed a file", "plain"], RELEASE: ["Gave up a claim", "plain"], LOST: ["Lost a claim", "warn"], NOTE: ["Wrote a note", "plain"],
}));
const STATUSES = new Map(Object.entries({ acked: "in progress", "in-review": "in review", unavailable: "nobody took it", escalated: "with the human" }));
const RECEIPTS = new Map(Object.entries({ acked: "took it", done: "finished it", moved: "was passed over", late: "finished too late" }));
const NO_ACK = /^no ACK from (\S+)$/;

// [words, tone]
export function eventWords(event) {
  const found = EVENTS.get(event.type) ?? [`Unknown to this version: ${event.type}`, "plain"];
  return typeof found === "function" ? found(event) : found;
}

export const statusWords = (status) => STATUSES.get(status) ?? status;
export const whyWords = (reason) => reason.replace(/^tier 2 \((it .*)\)$/s, "This needs you because $1");
export const moveWords = (why) => why.replace(NO_ACK, "$1 did not answer in time");

export function receiptWords({ to, status, why }) {
  if (status === "sent") return `sent to ${to}`;
  if (status === "moved" && NO_ACK.test(why)) return moveWords(why);
  return `${to} ${RECEIPTS.get(status) ?? status}${why ? `: ${why}` : ""}`;
}
