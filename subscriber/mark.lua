-- Publishes one mark for each channel, and returns Redis's time.
-- ARGV: the first mark's id, 1 if this bridge is joining, then the side channels.

-- A replica would pass the mark to its own subscribers only. Any other refusal does not matter.
local probe = redis.pcall('DEL', 'statusbridge:is-this-the-master')
if type(probe) == 'table' and probe.err and string.find(probe.err, 'READONLY') then
  return probe
end

local now = redis.call('TIME')
local time = string.format('%s%06d', now[1], now[2])
for i = 3, #ARGV do
  redis.call('PUBLISH', ARGV[i], table.concat({time, ARGV[1], i - 3, ARGV[2]}, ' '))
end
return time
