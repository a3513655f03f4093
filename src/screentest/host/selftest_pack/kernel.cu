__global__ void square(int *value) { *value *= *value; }

// Empty if the GPU did the sum, or else what went wrong.
extern "C" const char *run() {
    int value = 7, *on_device;
    cudaError_t error = cudaMalloc(&on_device, sizeof value);
    if (!error) error = cudaMemcpy(on_device, &value, sizeof value, cudaMemcpyHostToDevice);
    if (!error) {
        square<<<1, 1>>>(on_device);
        error = cudaGetLastError();
    }
    if (!error) error = cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
    return error ? cudaGetErrorString(error) : value == 49 ? "" : "the kernel gave a wrong result";
}
