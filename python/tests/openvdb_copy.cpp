// Copies a file through OpenVDB, for the types and codecs that its Python module lacks: IN OUT COMPRESSION IS_HALF.
// Each grid is followed by an instance of it, and its active values are printed as their count and their sum.

#include <openvdb/openvdb.h>

#include <iostream>

template <class Grid>
void print(const Grid& grid) {
    auto sum = openvdb::zeroVal<typename Grid::ValueType>();
    for (auto value = grid.cbeginValueOn(); value; ++value) sum += *value;
    std::cout << grid.activeVoxelCount() << " " << sum << "\n";
}

int main(int, char** arguments) {
    using namespace openvdb;
    initialize();
    io::File source(arguments[1]), target(arguments[2]);
    source.open(false);
    const GridPtrVecPtr read = source.getGrids();
    GridPtrVec grids;
    for (const auto& grid : *read) {
        grid->apply<TypeList<FloatGrid, DoubleGrid, Int32Grid, Int64Grid, Vec3SGrid, Vec3DGrid>>([](auto& typed) { print(typed); });
        grid->setSaveFloatAsHalf(std::stoi(arguments[4]));
        grids.insert(grids.end(), {grid, grid->copyGrid()});
    }
    target.setCompression(std::stoi(arguments[3]));
    target.write(grids);
}
