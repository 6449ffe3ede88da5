"""The tools. Agents pay for this list on every turn, so it is kept within 6,000 characters.

None does what is the human's to do, and none runs a command that its caller chose: a host's permissions and sandbox
guard its shell, and would not see that.
"""

from twinrail.mcp.tools import mail, rooms, sharing, work

TOOLS = {tool.name: tool for tool in (*mail.TOOLS, *rooms.TOOLS, *work.TOOLS, *sharing.TOOLS)}
