"""A deterministic simulator that drives real nodes over a disk, a sync tool and a chat in memory.

A default run has 20 to 50 steps, and a few have 120. Each run draws its steps from a random choice of these:

- Work: decisions, the human's answers, tasks, claims, mail and ticks, some of them out of turn.
- Plans: tasks with a review, an order, a tier or a queue; cancelling and retrying them; withdrawing and superseding a
  proposal; reading duties. Scripts and agents both do these.
- Held commands: agents try a dangerous command again, or one that differs in its secret, folder, agent or machine. The
  human approves, denies or cancels.
- Keys, in a quarter of the runs, and more of the harsh ones: machines make and rotate keys; humans register, replace
  each other, and admit, revoke and retire machines. After healing, one machine is renamed and tries to vote twice. A
  hash stands in for `ssh-keygen`, patched in from outside the product.
- Forgers: lines in a machine's name that are unsigned, or bear a wrong, rotated-out or revoked key; a stranger; false
  key statements; approvals with a machine's key, a removed human's key or another answer's signature.
- Archiving and pruning, with segments of a few events.
- The folder: partitions; files that are late, repeated, overtaken or half there; torn and corrupt lines; conflict
  copies; rollbacks that spread; a folder that is dead.
- A machine: a kill at any of a verb's first 20 file writes, with that write whole, torn or absent; a power cut that
  takes what was not synced; a lost index or local state; a clock up to a year off.
- The chat and the alert channel: absent, dead, slow, repeating, or taking a post and reporting failure.
- A rogue, in two runs of five, which writes accepts, commits, overrides, counters, proofs and results past the guards,
  and in a plan also starts, blocks, reviews, cancels, withdrawals and mislabelled tasks.

To heal, all faults are mended, the machines tick in turn, and then all at once every 65 minutes. `promises` lists the
checks. They allow what docs/PROTOCOL.md does not promise. In particular:

- An owner may commit again if its first commit never returned, it has lost its local state, or the human has approved
  since. A new owner may commit if the commit of an earlier one has not reached it.
- Two machines may raise one cause until they have ticked in turn; for one more round if a clock was wrong, and for
  three if a peer has events to give back. A machine may post an alert once more for each of its crashes and lost
  replies.
- Any posted alert that names a decision or task, or counts it in a list, is taken to have reached the human. The
  reminder after four hours, and an alert that another machine passes on, are not counted as repeats.
- In a run without keys nobody writes in another's name or the human's. In one with keys no machine loses its local
  state. A corrupt line is never well formed.
- A forgery may go on counting if a statement kept it whose writer did not know better. A forged key comes only once
  every machine knows the real one. A stolen key vouches for the lines before its own until word of its end arrives.
- What a human signed out of sight of their removal lapses. In healing it is signed again, if the product says to.
- Rival first humans add each other when the faults are mended. Until then, neither's statements bind every machine.
- A claim that a machine held before its own clock reached the claim's stamp runs from first sight there. The machines
  need not agree on such a claim.
- A dangerous task whose sender skipped the tripwire is shown to its holder. The check is that it cannot be taken.
- A forged RETRY keeps the alert about a task that nobody took from the human. Its sender still gets a notice.
- A queued task that has started, and whose need is not met after all, is kept from its holder with no alert; `status`
  says what it waits for. That takes a forged START, or a failed review that crossed the start.
"""
