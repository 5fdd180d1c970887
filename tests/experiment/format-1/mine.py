import jaxbandit as jb


class Mine(jb.IndexPolicy):
    def index(self, stats):
        return stats.mean + 1 / stats.count
