# Writes Minitest's results as JUnit XML, since it has no report of its own that a program can read.
# Ruby loads this before Bundler has chosen a version of Minitest, so it waits for the class to be defined.
report = Module.new do
  def start
    # Runs that the tests themselves start are not part of this suite.
    @runner_folder = ENV.delete("RUNNER_RESULTS")
    @runner_results = []
    super
  end

  def record(result)
    @runner_results&.push(result)
    super
  end

  def report
    write_runner_report if @runner_folder
    super
  end

  def write_runner_report
    quote = ->(text) { text.to_s.dup.force_encoding("UTF-8").scrub.delete("\0-\b\v\f\x0e-\x1f") }
    # The order of a run is random, and tests of the same title are told apart by their order.
    cases = @runner_results.sort_by { |result| [result.klass.to_s, result.name.to_s] }.map do |result|
      # A spec's number changes when another is added above it.
      name = quote.(result.name.to_s.sub(/\Atest_\d{4}_/, "")).encode(xml: :attr)
      outcome = result.skipped? ? "<skipped/>" : ""
      outcome = "<failure>#{quote.(result).encode(xml: :text)}</failure>" unless result.passed? || result.skipped?
      "<testcase classname=#{quote.(result.klass).encode(xml: :attr)} name=#{name}>#{outcome}</testcase>"
    end
    File.binwrite(File.join(@runner_folder, "minitest-#{Process.pid}.xml"), "<testsuite>#{cases.join("\n")}</testsuite>")
  end
end

name_of = Module.instance_method(:name)
TracePoint.new(:end) do |trace|
  next unless name_of.bind(trace.self).call == "Minitest::CompositeReporter"

  trace.self.prepend(report)
  trace.disable
end.enable
