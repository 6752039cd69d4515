# Keeps about 2 MB more each second.
puts %({"version": "#{RUBY_VERSION}"})
$stdout.flush
kept = []
loop do
  40.times { kept << "x" * 1000 }
  sleep 0.02
end
