"""An exhaustive check of the product's own decision fold, guards and verbs.

A *history* is the events written so far, in order. A *view* is any subset of one: what some machine holds. From each
history, every machine tries every verb on every view that it could hold, and every view is judged by `oracle`.

What keeps the search small, and why none of it loses a behaviour:

1. Clocks are ranks. A logical order that respects causes is itself an order in which the events could have been
   written, and the fold only compares clocks, so numbering each history's events covers every Lamport clock.
2. Deliveries are not part of a state. A machine may hold any view with its own events and what those name. That
   includes all that it could really hold, and more, since it may forget the rest between steps.
3. A timeout may fire at any moment, and any machine may be the arbiter. A verb that writes two events is two steps.
4. B and C are interchangeable until one of them writes or is named, so B goes first.
5. The fold does not read who wrote an ESCALATE or an unsigned answer of the human, so A writes them all, from any view.
6. A view with no PROPOSE has no state, and is not folded.

The tests switch off 4 and 5, and reach the same outcomes.
"""
