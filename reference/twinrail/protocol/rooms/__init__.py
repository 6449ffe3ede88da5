"""The rules by which agents work together. docs/PROTOCOL.md gives the events.

Readers check a verb's guards again, but an event does not record what its writer had seen. So these run in the verb
alone: the rate and the turn cap, which rest on a local count; and whatever may have crossed the event on the way, such
as a stop, a floor against a message, another machine's RENEW, an agent's leaving, or the withdrawal of a form. By
choice, a message to a channel is delivered whoever wrote it, and a late RENEW revives a floor that nobody has taken.
"""
